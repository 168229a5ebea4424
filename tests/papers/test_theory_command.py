import json
import math
import re

import numpy as np
import pytest
from pytest import approx

IDEAL = """
trials = 1
[cluster]
racks = 3
workers = 3
nic = "unlimited"
uplink = "unlimited"
speed = "unlimited"
[job]
kind = "matvec"
a = [72, 10]
arithmetic = "none"
[stragglers]
delay = { dist = "exponential", mean = "1 s" }
[[scheme]]
kind = "hierarchical"
inner = 2
outer = 2
"""
EXP = '{ dist = "exponential", mean = "1 s" }'


@pytest.fixture
def scenario(tmp_path):
    path = tmp_path / "ideal.toml"
    path.write_text(IDEAL)
    return path


@pytest.fixture
def theory_of(cli, scenario):
    def schemes(*settings):
        status, out, err = cli("theory", scenario, "--json", *(f"--set={setting}" for setting in settings))
        assert status == 0, err
        return json.loads(out)["schemes"]

    return schemes


def assert_emulator_agrees(scheme):
    samples_s = np.array(scheme["emulated"]["samples_s"])
    assert scheme["broken"] == []
    allowed = 4 * samples_s.std() / math.sqrt(len(samples_s))
    assert samples_s.mean() == approx(scheme["formula"]["total_s"], abs=allowed)


def test_the_papers_toy_example_with_a_shift_on_each_stage(theory_of):
    link = f'stragglers.uplink_delay=[{EXP}, "2 s"]'
    (scheme,) = theory_of(link, "job.work=4 s", "trials=500")
    assert scheme["formula"]["total_s"] == approx(3 + 1.6920634921)
    bounds = {"lower_bound_s": 4.4563492063, "lemma2_s": 6.6623015873, "theorem2_s": 4.931945622}
    assert scheme["formula"]["others"] == approx(bounds)
    assert_emulator_agrees(scheme)


def test_flat_schemes_scale_with_their_share_of_the_job(theory_of):
    schemes = theory_of(
        'scheme=[{kind="uncoded"}, {kind="replication", copies=3},'
        ' {kind="mds", k=8}, {kind="product", n=3, k=2}]',
        'stragglers={ slowdown = { dist = "exponential", shift = 1, mean = 2 } }',
        "job.work=72 s",
        "trials=300",
    )
    h9, h3 = 7129 / 2520, 11 / 6
    # The 3 x 3 grid always waits for 4 results, for a fifth with chance 45/126 and for a sixth with 9/126.
    peeling = 1 / 9 + 1 / 8 + 1 / 7 + 1 / 6 + 45 / 126 / 5 + 9 / 126 / 4
    *exact, sampled = (scheme["formula"] for scheme in schemes)
    assert [formula["total_s"] for formula in exact] == approx([8 + 16 * h9, 24 + 16 * h3, 9 + 18 * (h9 - 1)])
    assert (sampled["total_s"], sampled["results_needed"]) == approx((18 + 36 * peeling, 31 / 7), rel=0.01)
    assert sampled["others"]["k_prime"] == approx(6.5)
    for scheme in schemes:
        assert_emulator_agrees(scheme)


@pytest.mark.parametrize(
    ("settings", "assumption", "reason"),
    [
        (['stragglers.delay={dist="pareto", shape=3, scale="1 s"}'], "times are exponential", '"pareto"'),
        ([f"stragglers.delay=[{EXP}, {EXP}]"], "times are exponential", "several random sources"),
        (["stragglers.delay.per=rack"], "times are independent", "share one delay"),
        (
            ['scheme={kind="uncoded"}', f"stragglers={{uplink_delay={EXP}}}"],
            "times are independent",
            "uplink",
        ),
        (["job.work=1 s", "scheme.0.inner=[1, 2, 3]"], "workers are alike", "3x as long as the shortest"),
        (["cluster.uplink=1 kbit/s"], "the network is free", "sending takes"),
        (["cluster.latency=1 s"], "the network is free", "sending takes"),
        (
            ["cluster.master_speed=10 FLOP/s", "job.preloaded=all", "trials=5"],
            "coding is free",
            "decoding take",
        ),
        (['fault={kind="crash", rack=0}'], "nothing fails", "1 fault"),
    ],
)
def test_one_change_breaks_just_its_own_assumption(theory_of, settings, assumption, reason):
    ((broken,),) = (scheme["broken"] for scheme in theory_of(*settings))
    assert broken["assumption"] == assumption
    assert reason in broken["reason"]


def test_a_trace_is_matched_in_its_least_and_mean_values(theory_of, tmp_path):
    rows = [f"{round_},{host},{2 + host * round_}" for round_ in (1, 3) for host in range(9)]
    (tmp_path / "rounds.csv").write_text("\n".join(["round,host,duration", *rows]))
    (scheme,) = theory_of('stragglers.delay={trace="rounds.csv"}')
    assert scheme["model"]["worker_s"] == approx({"least": 2, "mean": 10})
    assert [broken["assumption"] for broken in scheme["broken"]] == [
        "times are exponential",
        "times are independent",
    ]


def test_with_no_stragglers_the_formula_is_the_tasks_time(theory_of):
    schemes = (
        'scheme=[{kind="product", n=3, k=2}, {kind="hierarchical", inner=2, outer=2}, {kind="mds", k=4}]'
    )
    for scheme in theory_of(schemes, "stragglers={}", "job.work=8 s"):
        assert scheme["formula"]["total_s"] == scheme["emulated"]["total_s"]["mean"] == 2


def test_the_table_shows_failed_trials_and_schemes_without_a_formula(cli, scenario):
    schemes = 'scheme=[{kind="uncoded", name="[red]"}, {kind="speculative"}]'
    status, out, _ = cli("theory", scenario, "--set", schemes, "--set", 'fault={kind="crash", rack=0}')
    assert status == 0
    assert re.search(r"\[red\]: the formula is .* A worker takes Exp\(mean 1 s\)", " ".join(out.split()))
    assert "speculative: the papers have no formula for it" in out
    assert "1 of 1 trials did not complete" in out


def test_the_verdict_comes_first(cli, scenario):
    """The one worker computes for 8 s, and its result then takes 2 s on each of three links."""
    one = "cluster.racks=1", "cluster.workers=1", 'scheme={kind="uncoded"}', "job.preloaded=all"
    settings = *one, "stragglers={}", "job.work=8 s", "cluster.latency=2 s"
    out = " ".join(cli("theory", scenario, *(f"--set={setting}" for setting in settings))[1].split())
    assert out.startswith("The job takes 1.75 times as long as the papers predict. The scenario breaks 1 of")


def test_a_job_with_iterations_is_not_held_against_the_formula_for_one_product(cli, scenario):
    status, _, err = cli("theory", scenario, "--set", "job.kind=least_squares", "--set", "job.iterations=3")
    assert status == 2 and "formulas are for a single product" in " ".join(err.split())
