"""Which figures a run gives, and whether they hold."""

import numpy as np
import pytest
from builders import JITTER, MATVEC, experiment, tables

import rackemu
from rackemu.runs.experiment import default_trials
from rackemu.view.comparison import setting

UNCODED = {"kind": "uncoded"}
ONE_SECOND = MATVEC | {"work": "1 s", "arithmetic": "none"}


def lone(**settings):
    return tables(UNCODED, racks=1, workers=1, job=ONE_SECOND, **settings)


@pytest.mark.parametrize(("workers", "trials"), [(36, 1000), (256, 1000), (1000, 256), (10**6, 100)])
def test_default_trials(workers, trials):
    assert default_trials(workers) == trials


@pytest.mark.parametrize("chance", [1e-4, 1e-3, 3e-3, 0.03])
def test_the_interval_holds_a_mean_that_rests_on_a_rare_trial(chance):
    """The mean is 1 + 99 p. At p = 0.001, Student's interval holds it for 63% of seeds."""
    stragglers = {"slowdown": {"dist": "share", "p": chance, "value": 100}}
    run = experiment(UNCODED, racks=1, workers=1, job=ONE_SECOND, stragglers=stragglers)
    seeds = np.where(np.random.default_rng(0).random((400, 1000)) < chance, 100.0, 1.0)
    low, high = np.transpose([run.evidence(0, samples_s).interval for samples_s in seeds])
    assert ((low <= 1 + 99 * chance) & (1 + 99 * chance <= high)).mean() >= 0.93
    assert np.median(high - low) < 3


@pytest.mark.parametrize(
    ("trials", "has_interval", "has_p99"), [(29, False, False), (30, True, False), (300, True, True)]
)
def test_few_trials_give_fewer_figures(trials, has_interval, has_p99):
    result = rackemu.run(lone(stragglers=JITTER), trials=trials, jobs=1)
    total, notes = result.best.total_s, " ".join(result.notes)
    assert (bool(total.ci95), bool(total.p99)) == (has_interval, has_p99)
    assert ("No 95% interval" in notes, "No p99" in notes) == (not has_interval, not has_p99)


def test_with_nothing_random_two_trials_tell_all():
    total = rackemu.run(lone(), trials=2).best.total_s
    assert (total.ci95, total.p99) == ((1, 1), 1)


def test_a_tail_with_no_variance_has_no_interval_unless_a_code_cuts_it():
    stragglers = {"slowdown": {"dist": "pareto", "shape": 1.5}}
    scenario = tables(
        UNCODED, {"kind": "mds", "k": 1}, racks=1, workers=6, job=ONE_SECOND, stragglers=stragglers
    )
    result = rackemu.run(scenario, trials=1000, jobs=1)
    assert result["uncoded"].total_s.ci95 is result["mds"].speedup.ci95 is None
    low, high = result["mds"].total_s.ci95
    assert low < 9 / 8 < high  # the least of six is Pareto with shape 9
    assert "too heavy" in " ".join(result.notes) and "with a median of" in result.verdict


def test_a_precision_is_not_claimed_for_such_a_tail():
    result = rackemu.run(
        lone(stragglers={"slowdown": {"dist": "pareto", "shape": 1.5}}), trials="20%", jobs=1
    )
    assert result.best.trials < 5000 and "was not reached" in " ".join(result.notes)


def test_a_rare_fault_must_have_had_its_chance():
    scenario = lone(fault=[{"kind": "pause", "rack": 0, "duration": "1 min", "probability": 0.002}])
    assert "it needs 1,500 trials" in " ".join(rackemu.run(scenario, trials=100, jobs=1).notes)
    assert rackemu.run(scenario, trials="50%", jobs=1).best.trials >= 1500


def test_only_the_first_trials_use_the_real_matrices(monkeypatch):
    rows = []
    monkeypatch.setattr(
        "rackemu.emulator.arithmetic.true_error", lambda answer, *_: rows.append(len(answer)) or 0.0
    )
    result = rackemu.run(tables({"kind": "mds", "k": 3}, job=MATVEC, stragglers=JITTER, trials=20), jobs=1)
    assert rows.count(101) == 3 and len(rows) > 20 and len(result.answers["mds"]) == 101


def test_the_answer_comes_from_a_later_trial_if_the_first_ones_fail():
    crash = [{"kind": "crash", "rack": 0, "probability": 0.9}]
    result = rackemu.run(tables(UNCODED, job=MATVEC, fault=crash, trials=60, seed=2), jobs=1)
    assert result.best.samples_s[:3] == [None] * 3 and len(result.answers["uncoded"]) == 101


def test_the_header_states_the_stragglers():
    stragglers = {
        "slowdown": [
            {"dist": "lognormal", "sigma": 0.5, "per": "host"},
            {"dist": "share", "p": 0.05, "value": 8},
        ],
        "delay": "1 s",
    }
    assert setting(rackemu.run(lone(stragglers=stragglers)))[-1] == (
        "Stragglers: slowdown = lognormal(sigma 0.5, median 1) per host, "
        "multiplied by 8 with probability 5%; delay = 1 s"
    )
    assert setting(rackemu.run(lone()))[-1] == "Stragglers: none"


def test_a_fault_at_a_far_drawn_time_counts_unless_it_cannot_move_the_mean():
    """A pause of 600 s, once in 300,000 trials of 1 s, adds 0.2%."""

    def interval(mean):
        fault = {"kind": "pause", "rack": 0, "duration": "600 s", "at": {"dist": "exponential", "mean": mean}}
        return rackemu.run(lone(fault=[fault]), trials=40, jobs=1).best.total_s.ci95

    assert interval("300000 s") is None and interval("3e8 s") == (1, 1)


def test_the_one_long_attempt_of_a_trace_widens_the_interval(tmp_path):
    (path := tmp_path / "pool.csv").write_text("\n".join(["duration", *["1"] * 9999, "1001"]))
    total = rackemu.run(lone(stragglers={"delay": {"trace": str(path)}}), trials=100, jobs=1).best.total_s
    assert total.max == 2 and total.ci95[1] > 2.1


def test_a_brief_straggler_widens_it_by_no_more_than_it_lasts():
    brief = {"slowdown": {"dist": "share", "p": 0.001, "value": 1000, "lasts": "0.1 s"}}
    assert rackemu.run(lone(stragglers=brief), trials=100, jobs=1).best.total_s.ci95[1] < 1.01


@pytest.mark.parametrize(("burst", "has_interval"), [(1, True), (5, False)])
def test_insurance_that_loses_most_trials_is_still_ahead(burst, has_interval):
    """Uncoded takes 1/8 s, or 10 times that in a third of the trials. The heavy delay is negligible."""
    stragglers = {
        "slowdown": {"dist": "share", "p": 0.05, "value": 10, "burst": burst},
        "delay": {"dist": "lognormal", "sigma": 1.5, "median": "10 us"},
    }
    scenario = tables(
        UNCODED, {"kind": "mds", "k": 6}, racks=1, workers=8, job=ONE_SECOND, stragglers=stragglers
    )
    result = rackemu.run(scenario, trials=400, jobs=1)
    assert bool(result["mds"].total_s.ci95) == has_interval
    assert result.verdict.startswith("mds is fastest") and "noise" not in result.verdict


HEAVY_UPLINKS = {"uplink_slowdown": {"dist": "pareto", "shape": 1.5}}


@pytest.mark.parametrize(("multicast", "copies"), [("relay", 1), ("unicast", 4)])
def test_a_slow_uplink_costs_what_it_carries(multicast, copies):
    """A rack takes x, of 80 bytes, and returns four results of 800 bytes."""
    job = ONE_SECOND | {"a": [800, 10], "preloaded": "a"}
    slow = {"uplink_slowdown": {"dist": "share", "p": 0.5, "value": 11}}
    settings = {"cluster__uplink": "1 kB/s", "cluster__multicast": multicast}
    run = experiment(UNCODED, racks=2, job=job, stragglers=slow, **settings)
    assert run.evidence(0, np.ones(100)).unseen_s == pytest.approx(10 * (80 * copies + 3200) / 1000)


def test_a_heavy_tail_on_idle_uplinks_does_not_hide_a_gain():
    """Uncoded takes 1/8 s, or 10 times that in a third of the trials. Transfers take nanoseconds."""
    stragglers = HEAVY_UPLINKS | {"slowdown": {"dist": "share", "p": 0.05, "value": 10}}
    schemes = UNCODED, {"kind": "mds", "k": 5}
    scenario = tables(*schemes, racks=2, job=ONE_SECOND, stragglers=stragglers, cluster__uplink="1 TB/s")
    result = rackemu.run(scenario, trials=100, jobs=1)
    assert result["mds"].speedup.ci95[0] > 1 and "noise" not in result.verdict


def test_a_heavy_tail_on_busy_uplinks_counts_however_short_the_tasks():
    job = MATVEC | {"work": "1 ns", "arithmetic": "none"}
    scenario = tables(UNCODED, racks=2, job=job, stragglers=HEAVY_UPLINKS, cluster__uplink="1 kB/s")
    assert rackemu.run(scenario, trials=40, jobs=1).best.total_s.ci95 is None
