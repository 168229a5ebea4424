"""Synthetic stragglers against scipy's distributions, and what makes comparisons paired."""

import numpy as np
import pytest
from builders import JITTER, delays, experiment, tables
from scipy import stats

import rackemu

UNCODED = {"kind": "uncoded"}


def sampler(racks=40, workers=100, **settings):
    return experiment(UNCODED, racks=racks, workers=workers, job__work="1 s", **settings).samplers[0]


@pytest.mark.parametrize(
    ("source", "law"),
    [
        ({"dist": "exponential", "shift": 1, "mean": 0.5}, stats.expon(1, 0.5)),
        ({"dist": "pareto", "shape": 2}, stats.pareto(2)),
        ({"dist": "pareto", "shape": 1.5, "scale": 2, "shift": 3}, stats.pareto(1.5, 3, 2)),
        ({"dist": "lognormal", "sigma": 0.7, "median": 2}, stats.lognorm(0.7, 0, 2)),
        ({"dist": "weibull", "shape": 0.6, "scale": 3, "shift": 1}, stats.weibull_min(0.6, 1, 3)),
    ],
)
def test_distributions(source, law):
    slowdown, _ = sampler(stragglers={"slowdown": source}).conditions(0).task(0)
    assert stats.kstest(slowdown, law.cdf).pvalue > 0.001


def test_a_share_is_slower_or_late():
    share = {"dist": "share", "p": 0.1}
    slowdown, delay_s = (
        sampler(stragglers={"slowdown": share | {"value": 8}, "delay": share | {"value": "2 s"}})
        .conditions(0)
        .task(0)
    )
    assert set(slowdown) == {1, 8} and set(delay_s) == {0, 2}
    assert stats.binomtest(int((slowdown == 8).sum()), 4000, 0.1).pvalue > 0.001
    assert abs(np.corrcoef(slowdown, delay_s)[0, 1]) < 0.06


def test_a_rack_shares_a_draw():
    _, delay_s = (
        sampler(3, [2, 1, 3], stragglers={"delay": JITTER["delay"] | {"per": "rack"}}).conditions(0).task(0)
    )
    assert np.unique(delay_s).size == 3 and list(np.diff(delay_s) == 0) == [True, False, False, True, True]


def test_a_burst_persists_for_its_length():
    bursts = sampler(2, 30, stragglers={"delay": JITTER["delay"] | {"burst": 4}})
    changes = np.diff([bursts.conditions(trial).task(0)[1] for trial in range(13)], axis=0) != 0
    assert (changes[:4].sum(axis=0) == 1).all() and (changes[4:] == changes[:-4]).all()
    assert changes.any(axis=1).all()  # not all at the same trial


@pytest.mark.parametrize(("per", "draws"), [(None, 3), ("result", 15)])
def test_uplink_delays_are_drawn_per_rack_or_per_result(per, draws):
    drawn = (
        sampler(3, 4, stragglers={"uplink_delay": JITTER["delay"] | {"per": per}})
        .conditions(0)
        .uplink_delay_s
    )
    assert np.unique(drawn[:-1]).size == draws


def test_a_fault_falls_with_its_probability():
    faulty = sampler(fault=[{"kind": "crash", "worker": "each", "probability": 0.05}])
    first, second = (faulty.conditions(trial).strikes[0].nodes for trial in (0, 1))
    assert first != second and stats.binomtest(len(first), 4000, 0.05).pvalue > 0.001


def test_each_victim_draws_its_own_time():
    at = {"dist": "exponential", "mean": "5 min"}
    crash = {"kind": "crash", "worker": "each", "probability": 0.5, "at": at, "duration": "2 min"}
    run = experiment(UNCODED, racks=40, workers=100, fault=[crash])
    strikes = run.samplers[0].conditions(0).strikes
    assert stats.kstest([strike.start_s for strike in strikes], stats.expon(0, 300).cdf).pvalue > 0.001
    assert all(strike.end_s == strike.start_s + 120 and len(strike.nodes) == 1 for strike in strikes)
    assert rackemu.scenario.parse_scenario(run.scenario.tables()).fault == run.scenario.fault


def test_adding_a_scheme_changes_no_others_numbers_and_the_seed_does():
    mds = {"kind": "mds", "k": 9}
    settings = {"stragglers": JITTER, "trials": 5, "cluster__nic": "1 kB/s"}
    alone = rackemu.run(tables(mds, **settings))["mds"].samples_s
    assert alone == rackemu.run(tables({"kind": "speculative"}, mds, **settings))["mds"].samples_s
    assert alone != rackemu.run(tables(mds, **settings), seed=1)["mds"].samples_s


def test_a_scheme_with_its_own_rounds_changes_no_others_trials_or_interval(tmp_path):
    own = {"kind": "uncoded", "name": "own", "stragglers": delays(tmp_path, [1, 2], [3, 4])}
    settings = {"racks": 1, "workers": 2, "stragglers": JITTER, "trials": None}
    alone, beside = (rackemu.run(tables(UNCODED, *more, **settings))["uncoded"] for more in ([], [own]))
    assert alone.trials == 1000 and alone.total_s == beside.total_s


def test_all_schemes_meet_the_same_stragglers_unless_they_bring_their_own():
    own = {"kind": "uncoded", "name": "own", "stragglers": {"uplink_delay": "7 s"}}
    result = rackemu.run(tables(UNCODED, {"kind": "mds", "k": 16}, own, stragglers=JITTER, trials=4))
    assert result["uncoded"].samples_s == result["mds"].samples_s
    assert result["own"].samples_s == [7] * 4 and "stragglers" in " ".join(result["own"].notes)
