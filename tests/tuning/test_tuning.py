import json
import math
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from builders import JITTER, MATVEC, delays, experiment, tables
from tuning.exhaustive import every_scheme, totals_s

import rackemu
from rackemu.codes.check import Check
from rackemu.runs.result import Speedup
from rackemu.scenario import scenario_toml
from rackemu.tuning.constraints import Constraints
from rackemu.tuning.report import on_coding

BUNDLED = Path(__file__).parents[2] / "scenarios" / "tune.toml"


def compute_only(racks=3, workers=4, **settings):
    job = {"kind": "matvec", "a": [27720, 2], "work": "1 s", "preloaded": "all", "arithmetic": "none"}
    stragglers = {"slowdown": {"dist": "exponential", "shift": 1, "mean": 1}}
    return tables(racks=racks, workers=workers, job=job, **{"stragglers": stragglers} | settings)


def harmonic(n):
    return sum(1 / i for i in range(1, n + 1))


def test_the_pick_is_within_two_percent_of_the_exact_optimum():
    """With 0.1 s for each task, no scheme beats an MDS code. The k-th of 12 exponentials has a known mean."""
    exact_s = {k: (1 + harmonic(12) - harmonic(12 - k)) / k for k in range(1, 13)}
    tuning = rackemu.tune(compute_only(job__task_overhead="0.1 s"), effort=0.2, jobs=1)
    keys = tuning.finalists[0].keys
    assert keys["kind"] in ("mds", "polynomial") and "workers" not in keys
    assert exact_s[keys["k"]] <= 1.02 * min(exact_s.values())
    gain = tuning.finalists[0].over["uncoded"]
    error = (gain.ci95[1] - gain.ratio) / 1.96
    exact_gain = (0.1 + exact_s[12]) / (0.1 + exact_s[keys["k"]])
    assert gain.ratio == pytest.approx(exact_gain, abs=3 * error) and error < 0.06
    assert tuning.coding_helps and "Coding helps" in tuning.verdict


@pytest.mark.parametrize(("objective", "uplink"), [("mean", "1 Gbit/s"), ("p99", "50 Mbit/s")])
def test_the_pick_is_within_two_percent_of_the_best_of_all_candidates(tmp_path, objective, uplink):
    """Both halves of the trace have the same three rounds, so each candidate's figure is exact."""
    rounds = np.random.default_rng(5).pareto(1, (3, 6)) / 10
    scenario = tables(
        racks=2,
        workers=3,
        job={"a": [600, 900], "b": [600, 500], "arithmetic": "none"},
        stragglers=delays(tmp_path, *rounds.tolist() * 2),
        cluster__nic="1 Gbit/s",
        cluster__uplink=uplink,
        cluster__speed="1 GFLOP/s",
    )
    figure = np.mean if objective == "mean" else max
    best_s = min(
        figure(totals_s(scenario, scheme, 3)) for scheme in every_scheme(2, 3, False, ["relay", "chain"])
    )
    tuning = rackemu.tune(scenario, objective=objective, multicast=["relay", "chain"], effort=0.15, jobs=1)
    assert figure(totals_s(scenario, tuning.finalists[0].keys, 3)) <= 1.02 * best_s


def test_the_winner_is_judged_on_rounds_that_the_search_never_saw(tmp_path):
    stragglers = delays(tmp_path, [1, 9], [2, 9], [30, 40], [50, 60], [70, 80])
    tuning = rackemu.tune(tables(racks=2, workers=1, job=MATVEC, stragglers=stragglers), effort=0.01, jobs=1)
    assert tuning.result["uncoded"].samples_s == [40, 60, 80]
    assert max(one.objective_s for one in tuning.candidates if one.keys["kind"] == "uncoded") == 9


def test_a_leader_that_fails_on_the_real_matrices_is_not_recommended(monkeypatch):
    """Here only a decoded parity is inexact, and the check on the real matrices allows no error."""
    passes = Check.passes

    def is_exact(check, claimed, limit):
        is_real = check.shape[0] == 5040
        return passes(check, claimed, limit) and (not is_real or (claimed == plain).all())

    scenario = compute_only(job__task_overhead="0.1 s")
    scenario["job"] |= {"a": [5040, 2], "arithmetic": "full"}
    plain = rackemu.run(scenario | {"scheme": [{"kind": "uncoded"}]}).answers["uncoded"][:, None]
    monkeypatch.setattr(Check, "passes", is_exact)
    tuning = rackemu.tune(scenario, effort=0.02, jobs=1)
    assert "its answer was not accurate enough on the full-size matrices" in [
        one.barred for one in tuning.finalists
    ]
    assert not tuning.finalists[0].barred and not tuning.coding_helps


def test_without_stragglers_it_says_that_coding_does_not_help():
    tuning = rackemu.tune(compute_only(stragglers={}), effort=0.03, jobs=1)
    assert (tuning.best.name, tuning.best.total_s.mean) == ("uncoded", pytest.approx(1 / 12))
    assert tuning.coding_helps is False and "Coding does not help" in tuning.verdict


@pytest.mark.parametrize(("work", "multicast"), [("100 s", None), ("1 ms", "chain")])
def test_the_cluster_s_multicast_is_kept_unless_another_gains_something(work, multicast):
    """A chain gets x to six workers in 0.64 ms; through one NIC, unicast takes up to 3.2 ms more."""
    job = {"kind": "matvec", "a": [60, 10_000], "work": work, "preloaded": "a", "arithmetic": "none"}
    network = {"cluster__nic": "1 Gbit/s", "cluster__multicast": "unicast"}
    scenario = tables(racks=2, workers=3, job=job, stragglers=JITTER, **network)
    tuning = rackemu.tune(scenario, multicast=["unicast", "chain"], effort=0.02, jobs=1)
    assert tuning.finalists[0].keys.get("multicast") == multicast


def test_a_scheme_that_gains_next_to_nothing_yields_to_uncoded(tmp_path):
    """Of 1 s, a second copy saves the 0.1 ms by which worker 0 is late."""
    scenario = tables(racks=2, workers=1, job=MATVEC, stragglers=delays(tmp_path, [1.0001, 1]))
    tuning = rackemu.tune(scenario, effort=0.01, jobs=1)
    assert tuning.verdict.startswith("Use uncoded") and tuning.coding_helps is False


@pytest.mark.parametrize(
    ("ratio", "interval", "helps"),
    [(1.2, (1.1, 1.3), True), (0.97, (0.8, 1.2), None), (0.5, None, None), (0.9, (0.85, 0.95), False)],
)
def test_coding_is_not_ruled_out_by_trials_that_cannot_tell(ratio, interval, helps):
    coded, plain = (SimpleNamespace(name=name, completed=10) for name in ("mds", "uncoded"))
    assert on_coding(coded, plain, Speedup(ratio, interval))[0] is helps


def test_it_says_what_it_did_not_see():
    own = {"kind": "uncoded", "name": "lucky", "stragglers": {}}
    scenario = tables(own, racks=1, workers=1, stragglers=JITTER)
    notes = " ".join(rackemu.tune(scenario, objective="p99", effort=0.001, trials=20, jobs=1).result.notes)
    assert "lucky was left out" in notes and "the slowest few of 20 trials" in notes


def test_a_cap_on_extra_work_holds():
    scenario = compute_only(job__task_overhead="0.1 s")
    tuning = rackemu.tune(scenario, max_extra_work=0.1, effort=0.06, jobs=1)
    assert 1 < tuning.best.redundancy <= 1.1
    assert (tuning.result.schemes[-1].name, tuning.finalists[-1].barred) == (
        "speculative",
        "it does 25% extra work",
    )


def test_with_no_extra_work_only_starting_again_survives_and_its_wait_is_told():
    tuning = rackemu.tune(compute_only(), max_extra_work=0, survive_racks=1, effort=0.01, jobs=1)
    assert (tuning.best.kind, tuning.finalists[0].keys["quantile"]) == ("speculative", 1)
    assert any("takes at most 120 s" in note for note in tuning.result.notes)


def completes_without(racks, scheme, scenario):
    fault = [{"kind": "crash", "rack": list(racks)}]
    return rackemu.run(scenario | {"scheme": [scheme], "fault": fault}, trials=1).best.completed == 1


def test_the_winner_survives_every_loss_that_was_asked_for():
    scenario = compute_only(racks=4, workers=[2, 3, 2, 4])
    tuning = rackemu.tune(scenario, survive_racks=2, effort=0.05, jobs=1)
    assert all(
        completes_without(racks, tuning.finalists[0].keys, scenario) for racks in combinations(range(4), 2)
    )
    assert tuning.result.schemes[-1].name == "uncoded" and "does not survive" in tuning.finalists[-1].barred


@pytest.mark.parametrize("lost", [1, 2])
def test_survival_by_structure_agrees_with_emulated_crashes(lost):
    schemes = [
        *(
            {"kind": "product", "n": n, "k": k}
            for n in ([4, 4], [5, 3])
            for k in ([3, 3], [3, 2], [2, 2], [4, 2])
        ),
        *({"kind": "product", "n": 2, "k": k, "placement": "compact"} for k in ([1, 2, 2, 2], [1, 1, 1, 2])),
        *({"kind": "mds", "k": k} for k in (8, 9, 12, 13)),
        *({"kind": "replication", "copies": copies} for copies in (2, 3)),
        *({"kind": "hierarchical", "inner": 2, "outer": outer} for outer in (3, 4, 5)),
        {"kind": "speculative"},
    ]
    scenario, verdicts = compute_only(racks=5, workers=[3, 3, 4, 3, 3]), set()
    for scheme in schemes:
        said = Constraints(survive_racks=lost).unmet(
            experiment(scheme, racks=5, workers=[3, 3, 4, 3, 3], job=MATVEC)
        )
        found = all(completes_without(racks, scheme, scenario) for racks in combinations(range(5), lost))
        assert (said is None) == found, scheme
        verdicts.add(found)
    assert verdicts == {True, False}


def test_completing_ranks_before_speed():
    fault = [{"kind": "crash", "rack": "each", "probability": 0.05}]
    tuning = rackemu.tune(compute_only(fault=fault), effort=0.05, jobs=1)
    assert tuning.best.completed == tuning.best.trials > tuning.result["uncoded"].completed


def test_the_command_reports_on_an_iterative_job(cli):
    small = "cluster.racks=1", "cluster.workers=2", "job.iterations=2", "job.arithmetic=none", "scheme=[]"
    words = [word for setting in small for word in ("--set", setting)]
    status, out, _ = cli(
        "tune", BUNDLED.with_name("iterative.toml"), *words, "--effort", 0.001, "--trials", 2
    )
    assert status == 0 and "Time of an iteration" in out and "over speculative" in out


def test_the_command_saves_a_scenario_that_gives_the_winner_s_numbers(cli, tmp_path):
    small = "--set", "job.a=[200, 150]", "--set", "job.b=[200, 150]", "--set", "cluster.speed=50 MFLOP/s"
    saving = "--save", tmp_path / "out", "--save-scenario", tmp_path / "best.toml"
    status, out, _ = cli("tune", BUNDLED, *small, *saving, "--effort", 0.03, "--trials", 12, "--jobs", 1)
    assert status == 0 and "over speculative" in out and max(map(len, out.splitlines())) <= 80
    schemes = json.loads((tmp_path / "out/tune.json").read_text())["schemes"]
    assert out.startswith(f"Use {schemes[0]['name']}.")
    means = [scheme["total_s"]["mean"] for scheme in schemes]
    assert means == sorted(means) and {"uncoded", "speculative"} < {scheme["name"] for scheme in schemes}
    assert all(scheme["max_error"] < 1e-9 for scheme in schemes)
    assert rackemu.run(tmp_path / "best.toml", trials=12).best.samples_s == schemes[0]["samples_s"]
    assert rackemu.load(tmp_path / "out").timeline(schemes[0]["name"]).completed


def test_the_final_meets_other_stragglers_than_the_search():
    tuning = rackemu.tune(tables(racks=1, workers=1, stragglers=JITTER), effort=0.01, trials=200, jobs=1)
    final_s = tuning.result["uncoded"].samples_s
    searched = next(c for c in tuning.candidates if c.keys["kind"] == "uncoded")
    assert not math.isclose(searched.objective_s, np.mean(final_s[: searched.trials]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--survive-racks", 4], "from 0 to 3"),
        (["--max-extra-work", "25"], "such as 25%"),
        (["--max-extra-work", "nan%"], "0% or more"),
        (["--multicast", "chian"], 'did you mean "chain"'),
        (["--effort", 0], "above 0"),
        (["--save-scenario", "SELF"], "it is an input"),
    ],
)
def test_refusals(cli, tmp_path, options, message):
    path = tmp_path / "tune.toml"
    path.write_text(scenario_toml(rackemu.load_scenario(BUNDLED), path.parent))
    status, _, err = cli("tune", path, *(path if word == "SELF" else word for word in options))
    assert status == 2 and message in err


def test_work_stealing_gets_the_storage_of_the_best_code():
    stored = BUNDLED.with_name("stored.toml")
    tuning = rackemu.tune(stored, {"scheme": [], "job.arithmetic": "none"}, effort=0.02, jobs=1)
    plain = [scheme for scheme in tuning.result.schemes if scheme.kind == "dynamic"]
    assert tuning.coding_helps and tuning.best.storage > 1.1
    assert max(scheme.storage for scheme in plain) == pytest.approx(tuning.best.storage, rel=0.01)
    assert min(plain, key=lambda scheme: scheme.total_s.mean).name in tuning.verdict
