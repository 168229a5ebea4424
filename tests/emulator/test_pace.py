"""Slowness belongs to the worker and to time, not to how the job is cut."""

import numpy as np
import pytest
from builders import JITTER, delays, experiment, outcome, tables
from emulator.policies import Pieces
from scipy import stats

import rackemu

UNCODED = {"kind": "uncoded"}
JOB = {"kind": "matvec", "a": [2000, 2], "preloaded": "a", "work": "10 s", "arithmetic": "none"}
SLOW = {"dist": "share", "p": 0.3, "value": 10}


@pytest.mark.parametrize(
    "stragglers",
    [
        {"slowdown": SLOW},
        JITTER,
        {"slowdown": SLOW | {"per": "Host"}, "delay": "2 s"},
        {"slowdown": SLOW | {"lasts": "130 ms"}},
        {"slowdown": SLOW | {"lasts": "0.3 s"}, "delay": JITTER["delay"] | {"lasts": "0.7 s"}},
    ],
)
def test_cutting_a_share_into_pieces_changes_nothing(stragglers):
    pause = {"kind": "pause", "worker": "each", "probability": 0.3, "at": "0.45 s", "duration": "1 s"}
    settings = {"racks": 2, "cluster__workers_per_host": 2, "stragglers": stragglers, "fault": [pause]}
    whole, cut = rackemu.run(tables(UNCODED, Pieces(pieces=50), job=JOB, **settings), trials=10).schemes
    assert len(set(whole.samples_s)) > 1 and cut.samples_s == pytest.approx(whole.samples_s, rel=1e-12)


@pytest.mark.parametrize(
    "stragglers", [{}, {"stragglers": {"delay": {"dist": "exponential", "mean": "3 s"}}}]
)
def test_the_shared_case_of_pieces(shared, stragglers):
    result = rackemu.run(shared / "cases/scenarios/pieces.toml", stragglers, trials=20)
    assert result["pieces"].speedup.ratio == pytest.approx(1, rel=1e-12)


def test_a_draw_per_task_is_made_and_paid_for_each_attempt():
    stragglers = {
        "slowdown": SLOW | {"per": "task"},
        "delay": {"dist": "constant", "value": "1 s", "per": "task"},
    }
    run = rackemu.run(tables(Pieces(pieces=1000), racks=1, workers=1, job=JOB, stragglers=stragglers))
    slowed = (run.best.total_s.mean - 1000 - 10) / 0.09  # a slow piece takes 0.1 s in place of 0.01 s
    assert slowed == pytest.approx(round(slowed)) and stats.binomtest(round(slowed), 1000, 0.3).pvalue > 0.001


def test_a_delay_outlives_the_attempt_that_met_it(tmp_path):
    # Worker 1's first task is cancelled at 1 s, but it stays stalled until 5 s.
    stragglers, job = delays(tmp_path, [0, 5]), JOB | {"work": "2 s"}

    def collector(site, goal, decoder):
        site.after(1, lambda: (site.stop(1, 1), site.start(1, 1)))
        return rackemu.plan.Gather(site, goal, decoder)

    assert (
        outcome(Pieces(collector=collector), racks=1, workers=2, job=job, stragglers=stragglers).total_s == 6
    )


@pytest.mark.parametrize("lasts_s", [0.01, 3])
def test_a_task_goes_on_at_each_period_s_pace(lasts_s):
    source = {"dist": "lognormal", "sigma": 1, "lasts": f"{lasts_s} s"}
    run = experiment(UNCODED, racks=1, workers=1, job=JOB, stragglers={"slowdown": source})
    (periodic,) = run.samplers[0].conditions(0).periodic["slowdown"]
    done_s = np.cumsum([0, *(lasts_s / periodic.values(period)[0] for period in range(2000))])
    assert run.trial(0, 0).run().total_s == pytest.approx(np.interp(10, done_s, lasts_s * np.arange(2001)))


def test_short_periods_average_the_speed():
    # 70% of the time at full speed and 30% at a tenth of it; the 1,370 periods leave a deviation of 1.5%.
    got = outcome(UNCODED, racks=1, workers=1, job=JOB, stragglers={"slowdown": SLOW | {"lasts": "10 ms"}})
    assert got.total_s == pytest.approx(10 / 0.73, rel=0.05)


def test_a_delay_that_lasts_is_paid_in_each_period():
    # 10 s of work at 3 s a period fills three periods of 4 s, and takes 1 s + 1 s of the fourth.
    stall = {"dist": "constant", "value": "1 s", "lasts": "4 s"}
    assert outcome(UNCODED, racks=1, workers=1, job=JOB, stragglers={"delay": stall}).total_s == 14
    got = outcome(
        Pieces(pieces=50), racks=1, workers=1, job=JOB | {"work": "9 s"}, stragglers={"delay": stall}
    )
    assert got.total_s == pytest.approx(12)  # the work ends with the third period


def test_a_period_longer_than_the_job_changes_nothing():
    sources = {
        "slowdown": SLOW,
        "uplink_slowdown": SLOW,
        "delay": JITTER["delay"],
        "uplink_delay": JITTER["delay"],
    }
    held, periodic = (
        rackemu.run(
            tables(UNCODED, job=JOB, cluster__uplink="1 kB/s", job__task_overhead="1 s"),
            {f"stragglers.{key}": source | lasts for key, source in sources.items()},
            trials=5,
        ).best
        for lasts in ({}, {"lasts": "1 h"})
    )
    assert periodic.samples_s == pytest.approx(held.samples_s, rel=1e-12)
    assert periodic.busiest_link.use == pytest.approx(held.busiest_link.use)


def test_other_jobs_traffic_changes_a_running_flow():
    # 1 MB leaves at 10 s over an uplink of 0.1 MB/s, which is all that the trial's bytes have to cross.
    traffic = {"uplink_slowdown": {"dist": "pareto", "shape": 2, "lasts": "0.5 s"}}
    job = JOB | {"a": [125_000, 1], "preloaded": "all"}
    run = experiment(UNCODED, racks=1, workers=1, job=job, cluster__uplink="0.1 MB/s", stragglers=traffic)
    (periodic,) = run.samplers[0].conditions(0).periodic["uplink_slowdown"]
    sent = np.cumsum([0, *(0.05 / periodic.values(period)[0] for period in range(20, 200))])
    got, sending_s = run.trial(0, 0).run(), np.interp(1, sent, 0.5 * np.arange(181))
    assert got.total_s == pytest.approx(10 + sending_s)
    assert got.busiest_link == ("rack 0 to core", pytest.approx(sending_s / got.total_s))


def test_a_trial_that_cannot_finish_ends_though_the_traffic_never_does():
    faults = [{"kind": "crash", "worker": 0}, {"kind": "crash", "worker": 1, "at": "100 h"}]
    traffic = {"uplink_slowdown": SLOW | {"lasts": "100 ms"}}
    assert (
        "lacks 1"
        in outcome(UNCODED, job=JOB, cluster__uplink="1 kB/s", stragglers=traffic, fault=faults).failure
    )


@pytest.mark.parametrize(
    ("stragglers", "message"),
    [
        ({"slowdown": SLOW | {"lasts": "1 ns"}}, "more than the limit of 100,000 times"),
        ({"slowdown": SLOW | {"lasts": "0 s"}}, "must be longer than zero"),
        ({"slowdown": SLOW | {"lasts": 2}}, "needs a unit"),
        ({"slowdown": SLOW | {"lasts": "1 s", "per": "task"}}, "takes no lasts"),
        ({"slowdown": SLOW | {"lasts": "1 s", "burst": 2}}, "cannot go with lasts"),
        ({"uplink_slowdown": SLOW | {"per": "host"}}, "drawn per rack"),
        ({"delay": {"dist": "constant", "value": "1 s", "lasts": "1 s"}}, "for good"),
    ],
)
def test_refusals(stragglers, message):
    with pytest.raises(rackemu.InputError, match=message):
        rackemu.run(tables(UNCODED, job=JOB, stragglers=stragglers))
