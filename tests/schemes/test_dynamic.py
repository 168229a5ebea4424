"""Work stealing. Unless a test says otherwise, four workers have four tasks of 0.25 s each, of 1 MB."""

import numpy as np
import pytest
from builders import JITTER, MATMUL, MATVEC, experiment, outcome, tables
from pytest import approx

import rackemu
from rackemu.schemes.dealing import counts_by_speed

JOB = {"kind": "matvec", "a": [16, 125_000], "preloaded": "all", "work": "4 s", "arithmetic": "none"}
DYNAMIC = {"kind": "dynamic", "tasks": 4}
STUCK = [{"kind": "pause", "worker": 3, "duration": "100 s"}]
DECIDING_S = 0.25 / 8
"""The master may take this long to look at an idle worker."""


def run(scheme=DYNAMIC, **settings):
    return outcome(scheme, **{"racks": 1, "job": JOB} | settings)


def test_without_stragglers_it_costs_only_its_tasks_overhead():
    got = run(job__task_overhead="10 ms", cluster__nic="1 GB/s")
    assert got.total_s == approx(4 * 0.26, abs=1e-6) and got.cross_rack_bytes == 16 * 8


@pytest.mark.parametrize("fault", [STUCK, [{"kind": "crash", "worker": 3}]], ids=["paused", "dead"])
def test_three_workers_share_out_a_fourth_s_tasks(fault):
    """Their own take 1 s, and its four take two more turns."""
    assert 1.5 <= run(fault=fault).total_s <= 1.5 + 2 * DECIDING_S


def test_a_stolen_task_pays_for_its_input_its_order_and_its_overhead():
    """Worker 0 is done at 1.1 s. It takes worker 1's task once that has been out as long as a theft takes."""
    job = JOB | {"a": [2, 250_000], "work": "2 s", "task_overhead": "0.1 s"}

    def total_s(**settings):
        return run(
            DYNAMIC | {"tasks": 1}, workers=2, job=job, fault=[STUCK[0] | {"worker": 1}], **settings
        ).total_s

    assert 2 * 1.1 <= total_s() <= 2 * 1.1 + 1.1 / 8
    assert 2 * 1.3 <= total_s(cluster__nic="10 MB/s") <= 2 * 1.3 + 1.1 / 8  # 2 MB to fetch
    assert (
        total_s(cluster__latency="0.1 s") >= 2 * 1.1 + 3 * 0.3
    )  # a result, an order and a result, on 3 links


def test_it_does_not_steal_what_would_take_longer_to_fetch():
    late = [STUCK[0] | {"duration": "0.5 s"}]
    got = run(fault=late, cluster__nic="100 kB/s")
    assert got.total_s == approx(1.5, abs=1e-3) and got.cross_rack_bytes == 16 * 8


@pytest.mark.parametrize(("scheme", "job"), [({"storage": 2}, {}), ({}, {"replicas": 2})])
def test_copies_of_the_inputs_spare_it_the_network(scheme, job):
    """A fetch would take 10 s. At worst one worker has two of the four chunks."""
    got = run(DYNAMIC | scheme, job=JOB | job, fault=STUCK, cluster__nic="100 kB/s")
    assert got.total_s <= 1.5 + 2 * DECIDING_S + 1e-3


def test_workers_of_one_host_take_each_other_s_tasks_for_free():
    got = run(fault=STUCK, cluster__workers_per_host=2, cluster__nic="100 kB/s")
    assert got.total_s == approx(2, abs=4 * DECIDING_S)


def test_each_of_a_slow_worker_s_tasks_finds_the_host_with_its_spare():
    """Sixteen tasks of 1 s have two spares each, on 35 hosts. No host needs to do more than two of them."""
    job = JOB | {"a": [576, 125_000], "work": "576 s"}
    scheme = {"kind": "dynamic", "tasks": 16, "storage": 3}
    got = run(scheme, racks=6, workers=6, job=job, fault=STUCK, cluster__nic="100 kB/s")
    assert 17 <= got.total_s <= 18.5


@pytest.mark.parametrize("storage", [1.25, 2])
def test_spare_copies_fill_the_storage_that_is_given(storage):
    assert rackemu.run(tables(DYNAMIC | {"storage": storage}, racks=1, job=JOB)).best.storage == storage


def test_spare_copies_need_preloaded_data():
    with pytest.raises(rackemu.InputError, match=r"job\.preloaded"):
        run(DYNAMIC | {"storage": 2}, job__preloaded="none")


def test_the_deal_ends_as_early_as_any_could():
    """Against handing out the tasks one by one, each to the worker that would finish it first."""
    random = np.random.default_rng(0)
    for _ in range(50):
        speeds, total = random.uniform(0.1, 1, random.integers(1, 9)), random.integers(1, 60)
        ends_s = np.sort(np.outer(1 / speeds, np.arange(1, total + 1)).ravel())
        counts = counts_by_speed(speeds, total)
        assert counts.sum() == total and (counts / speeds).max() == approx(ends_s[total - 1])


def test_a_rack_known_to_be_slower_gets_less(shared):
    hetero = shared / "cases/scenarios/hetero.toml"
    result = rackemu.run(hetero, {"scheme": [{"kind": "dynamic"}]})
    assert result.best.total_s.mean == approx(1.6e10 / 195e9, rel=0.05)
    tuning = rackemu.tune(hetero, effort=0.02, jobs=1)
    assert tuning.coding_helps is False and tuning.best.kind == "dynamic"


@pytest.mark.parametrize("job", [MATMUL, MATVEC], ids=["matmul", "matvec"])
@pytest.mark.parametrize("speed", ["10 kFLOP/s", ["10 kFLOP/s", "3 kFLOP/s", "10 kFLOP/s", "7 kFLOP/s"]])
def test_the_answer_is_numpy_s(job, speed):
    run = experiment(DYNAMIC, job=job, stragglers=JITTER, cluster__speed=speed, cluster__nic="1 MB/s")
    trial = run.trial(0, 0)
    trial.run()
    a, b = (run.programs[0].arithmetic.value(block, {}) for block in (0, 1))
    assert trial.answer == approx(a @ b.T, abs=1e-12)


@pytest.mark.parametrize("kind", ["dynamic", "rateless"])
def test_a_fast_core_behind_the_same_memory_gets_no_more(kind):
    """Each worker reads a quarter of 16 MB at 4 MB/s, and x anew for each task."""
    job = {"kind": "matvec", "a": [16_000, 125], "preloaded": "all", "arithmetic": "none"}
    speeds = {"cluster__speed": ["40 GFLOP/s", "10 GFLOP/s"], "cluster__memory": "4 MB/s"}
    assert run({"kind": kind}, racks=2, workers=2, job=job, **speeds).total_s == approx(1, rel=0.03)


def test_a_delay_on_every_task_makes_the_default_tasks_fewer():
    def tasks(per):
        stragglers = {"delay": {"dist": "exponential", "mean": "1 s", "per": per}}
        scenario = tables({"kind": "dynamic"}, racks=1, job=JOB | {"a": [6400, 10]}, stragglers=stragglers)
        return rackemu.run(scenario).scenario["scheme"][0]["tasks"]

    assert (tasks("worker"), tasks("task")) == (16, 1)
