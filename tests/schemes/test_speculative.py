"""Spark's rule, on four tasks of 1 s."""

import json

import pytest
from builders import delays, outcome
from pytest import approx

import rackemu

JOB = {"kind": "matvec", "a": [16, 31_250], "preloaded": "all", "work": "4 s", "arithmetic": "none"}


def total_s(faults, settings=None, **keys):
    settings = {"racks": 1, "job": JOB, "fault": faults} | (settings or {})
    return outcome({"kind": "speculative", **keys}, **settings).total_s


def stalled(*workers, seconds=100, at_s=0):
    return [{"kind": "pause", "worker": list(workers), "at": f"{at_s} s", "duration": f"{seconds} s"}]


def crashed(*workers, at_s):
    return [{"kind": "crash", "worker": list(workers), "at": f"{at_s} s"}]


def test_a_slow_task_is_copied_at_one_and_a_half_medians():
    assert total_s(stalled(3)) == approx(1.5 + 1)
    assert total_s(stalled(3), multiplier=4) == approx(4 + 1)


def test_the_original_may_still_win():
    assert total_s(stalled(3, seconds=1)) == 2


def test_nothing_is_copied_before_the_quantile_is_in():
    assert total_s(stalled(2, 3)) == 101
    assert total_s(stalled(2, 3), quantile=0.5) == approx(2.5)


def test_nothing_is_copied_before_the_minimum_run_time():
    short = {"job__work": "4 ms"}
    assert total_s(stalled(3), short) == approx(0.1 + 0.001)
    assert total_s(stalled(3), short, min_runtime="0 s") == approx(0.0015 + 0.001)


def test_a_copy_waits_for_an_idle_worker():
    assert total_s(stalled(1, 2, 3), quantile=0.25) == approx(1.5 + 3)


@pytest.mark.parametrize(("per_host", "expected_s"), [(2, 2.5), (4, 101)])
def test_a_copy_never_goes_to_the_same_host(tmp_path, per_host, expected_s):
    late = {"stragglers": delays(tmp_path, [0, 0, 0, 100]), "stragglers__delay__per": "worker"}
    assert total_s([], late | {"cluster__workers_per_host": per_host}) == approx(expected_s)


def test_only_the_inputs_that_the_worker_lacks_are_resent():
    assert total_s(stalled(3), {"cluster__nic": "1 MB/s"}) == approx(1.5 + 1 + 1, abs=1e-3)


def test_waves_run_one_after_another():
    assert total_s([], {"job__task_overhead": "0.1 s"}, tasks=4) == approx(4 * (0.25 + 0.1))


def test_a_pending_task_waits_for_the_host_with_its_inputs():
    """Worker 3 is stuck, and the others are idle from 1 s. Its first task is copied at 2.25 s.

    It is given its second at 2.5 s. The last two go elsewhere at 4 s, and the second is copied at 4.75 s.
    """
    assert total_s(stalled(3), tasks=4, multiplier=9) == approx(4.75 + 0.25)
    assert total_s(stalled(3), tasks=4, multiplier=9, locality_wait="0 s") == approx(2.25 + 0.25)


def test_lost_tasks_start_again_once_noticed():
    assert total_s(crashed(2, 3, at_s=0.5)) == 0.5 + 120 + 1
    assert total_s(crashed(2, 3, at_s=0.5), detect_after="3 s") == 0.5 + 3 + 1


def test_a_paused_worker_is_given_up():
    assert total_s(stalled(2, 3, seconds=1000, at_s=0.5)) == 0.5 + 120 + 1


def test_a_lost_copy_starts_again_too(tmp_path):
    late = {"stragglers": delays(tmp_path, [0, 0, 0, 100])}
    assert total_s(crashed(0, at_s=2), late, detect_after="3 s") == approx(2 + 3 + 1)


def test_a_restarted_task_may_be_copied():
    """Task 0 starts again at 1.2 s on worker 1, whose link then crawls. The worker is never given up."""
    crawl = {"kind": "slow", "worker": 1, "at": "1.1 s", "slowdown": 1e6, "duration": "50 s"}
    faults, links = [*crashed(0, at_s=0.2), crawl], {"cluster__nic": "10 GB/s"}
    assert total_s(faults, links, detect_after="1 s") == approx(1.2 + 1.5 + 1, abs=1e-3)
    assert total_s(faults, links, detect_after="1 s", quantile=1) > 50


def test_a_cut_rack_is_given_up(shared):
    """Cut at 5 s, given up 120 s later, and its tasks of 10 s run again once their inputs are in."""
    result = rackemu.run(shared / "cases/scenarios/spec-cut.toml")
    assert 135 < result["speculative"].total_s.mean < 136


def test_a_stalled_retry_does_not_hold_up_the_job(shared):
    """The retry's worker stalls at 11 s and is given up at 12 s. The third attempt takes 10 s."""
    result = rackemu.run(shared / "cases/scenarios/spec-retry-never-copied.toml")
    assert result.best.total_s.mean == approx(22)


def test_a_job_on_one_host_gains_nothing(shared, cli):
    _, out, _ = cli("replay", shared / "cases/replay/one-host.jsonl", "--json", "--trials", 3)
    speculative = next(scheme for scheme in json.loads(out)["schemes"] if scheme["kind"] == "speculative")
    assert speculative["speedup"]["ratio"] == approx(1)
