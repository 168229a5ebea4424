"""Stages whose times are derived by hand."""

import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from stages.planted import EPOCH_MS, attempt, log, planted, scheduled

import rackemu
from rackemu.replay.planning import plan_replay

SPECULATING = {"spark.speculation": "true", "spark.speculation.multiplier": "2"}


@pytest.fixture
def takes(saved):
    def run(text, scheme=None, **tables):
        scenario = {"stage": {"trace": saved(text)}, "scheme": [scheme or {"kind": "uncoded"}], **tables}
        return rackemu.run(scenario, trials=1, jobs=1).schemes[0].total_s.mean

    return run


def test_waves_on_the_earliest_free_slot(takes):
    assert takes(planted([4, 1, 1, 1, 2], 2, 1)) == pytest.approx(5)


@pytest.mark.parametrize(("slots", "expected"), [(1, 9), (2, 5), (3, 4)])
def test_the_time_is_emulated_for_the_slots_that_are_set(takes, slots, expected):
    assert takes(planted([4, 1, 1, 1, 2], 2, 1), cluster={"workers": slots}) == pytest.approx(expected)


def test_a_slot_that_another_stage_holds_takes_no_task(takes):
    other = attempt(9, 0, 1, 0, 2, stage=1)
    own = [attempt(i, i, 0, i, i + 1, size=1) for i in range(3)] + [attempt(3, 3, 1, 2, 3, size=1)]
    text = log([other, *own], 2, 1)
    assert takes(text) == pytest.approx(3)
    # 4 s of work in halves: four on slot 0 alone, then two each.
    assert takes(text, {"kind": "dynamic"}, job={"task_overhead": "0 s"}) == pytest.approx(3)


def test_a_task_that_was_launched_late_beside_idle_slots_stays_late(takes):
    text = log(
        [*(attempt(i, i, i, 0, 1 + i, size=1 + i) for i in range(3)), attempt(3, 3, 0, 50, 52, size=2)], 3, 1
    )
    assert takes(text, {"kind": "repartition"}) == pytest.approx(52)


def test_a_retry_follows_its_failure(cli, saved):
    rows = [attempt(0, 0, 0, 0, 3, "ExceptionFailure"), attempt(1, 1, 1, 0, 2), attempt(2, 0, 1, 4, 6)]
    result = json.loads(cli("replay", saved(log(rows, 2, 1)), "--json")[1])
    assert result["replay"]["emulated_s"] == pytest.approx(6)
    assert result["replay"]["causes_s"]["retries"] == pytest.approx(4)
    assert "Find out why its attempts failed" in result["verdict"]


def test_the_logs_own_speculation_starts_the_copy(takes):
    """The copy really began at 5 s. The rule starts it at twice the median, and it takes its recorded 1 s."""
    rows = [attempt(i, i, i, 0, 1) for i in range(3)]
    rows += [attempt(3, 3, 3, 0, 6, "TaskKilled"), attempt(4, 3, 0, 5, 6)]
    assert takes(log(rows, 4, 1, SPECULATING)) == pytest.approx(3)
    assert takes(log(rows, 4, 1)) == pytest.approx(6)


def test_a_task_whose_copy_was_as_slow_has_more_work(cli, saved):
    rows = [attempt(i, i, i, 0, 1) for i in range(3)]
    rows += [attempt(3, 3, 3, 0, 20), attempt(4, 3, 0, 2, 20, "TaskKilled")]
    found = json.loads(cli("replay", saved(log(rows, 4, 1, SPECULATING)), "--json")[1])["replay"]
    assert found["advice"] == "repartition"
    assert found["causes_s"]["noise"] == pytest.approx(2)


def test_no_copy_on_the_same_host(takes):
    text = planted([1] * 8, 1, 8, noise={0: 10})
    assert takes(text, {"kind": "speculative"}) == pytest.approx(10)


def test_pieces_pay_the_overhead_and_leave_skew_in_one(takes):
    pieces, overhead = {"kind": "dynamic", "pieces": 2}, {"task_overhead": "1 s"}
    assert takes(planted([5] * 3, 2, 1), pieces, job=overhead) == pytest.approx(3 * (1 + 4 / 2))
    # Of the large task, 1.5 medians are cut; the other 17 s stay with its first piece.
    assert takes(planted([20, 2, 2, 2], 4, 1), pieces, job=overhead) == pytest.approx(17 + 1 + 2 / 2)


def test_a_slot_stays_slow_for_as_long_as_it_was_however_its_work_is_cut(takes):
    text = planted([1] * 4, 4, 1, noise={0: 4})
    # Paces of 1/4, 1, 1 and 1 share 4 s of work.
    assert takes(text, {"kind": "dynamic", "pieces": 1000}, job={"task_overhead": "0 s"}) == pytest.approx(
        4 / 3.25, rel=0.005
    )


def test_a_code_grows_the_tasks_and_cannot_drop_a_large_one(takes):
    assert takes(planted([1] * 16), {"kind": "mds", "k": 12}) == pytest.approx(16 / 12)
    assert takes(planted([10] + [1] * 15), {"kind": "mds", "k": 15}) == pytest.approx(10 * 25 / 24)


def test_reduces_wait_for_the_last_map(takes):
    def task(host, start, end):
        times = {"startTime": EPOCH_MS + 1000 * start, "finishTime": EPOCH_MS + 1000 * end}
        return {"attempts": [{"result": "SUCCESS", "hostName": host, **times}]}

    job = {"jobID": "j", "mapTasks": [task("m", 0, 100)], "reduceTasks": [task(h, 10, 110) for h in "abc"]}
    assert takes(json.dumps(job), cluster={"workers": 1}) == pytest.approx(90 + 3 * 10)


@settings(max_examples=40, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    hosts=st.integers(2, 6),
    cores=st.integers(1, 4),
    waves=st.integers(1, 3),
    warm_up=st.sampled_from([0, 3]),
    large=st.sampled_from([1, 1, 6]),
    stragglers=st.dictionaries(st.integers(1, 60), st.floats(2, 30), max_size=2),
)
def test_no_copy_or_code_gets_below_the_planted_time_without_stragglers(
    saved, hosts, cores, waves, warm_up, large, stragglers
):
    cores += 4  # so that two stragglers stay a small share of every wave
    work = [large] + [1] * (hosts * cores * waves - 1)
    _, floor_s = scheduled(work, hosts, cores, warm_up=warm_up)
    replay = plan_replay({"trace": saved(planted(work, hosts, cores, warm_up=warm_up, noise=stragglers))})
    for scheme in rackemu.run(replay.experiment.scenario, jobs=1).schemes:
        if scheme.kind in ("speculative", "mds", "avoid_hosts") or (scheme.kind == "dynamic" and large == 1):
            assert np.min(scheme.samples_s) >= floor_s - 0.002, scheme.kind


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"stragglers": {"slowdown": 2}}, "stragglers cannot be given with a"),
        ({"job": {"a": [10, 10]}}, "job.a cannot be given with a"),
        ({"scheme": [{"kind": "product"}]}, 'unknown kind "product"'),
        ({"scheme": [{"kind": "mds", "k": 17}]}, "the stage has 16 tasks"),
    ],
)
def test_what_a_stage_cannot_take(saved, tables, message):
    with pytest.raises(rackemu.InputError, match=message):
        rackemu.run({"stage": {"trace": saved(planted([1] * 16))}, "scheme": [{"kind": "uncoded"}]} | tables)
