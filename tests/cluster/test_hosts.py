"""Workers that share a host."""

import pytest
from builders import JITTER, experiment, outcome, tables

import rackemu

UNCODED = {"kind": "uncoded"}
# Four chunks of 1 MB, an x of 1 MB, and no work.
RACK = {"racks": 1, "workers": 4, "job": {"kind": "matvec", "a": [4, 125_000]}}
LINKS = {"cluster__nic": "1 MB/s", "cluster__master_nic": "unlimited", "cluster__multicast": "unicast"}


@pytest.mark.parametrize(("size", "total_s", "sent_mb"), [(1, 2, 8), (2, 3, 6), (4, 5, 5)])
def test_a_host_has_one_nic_and_gets_one_copy(size, total_s, sent_mb):
    got = outcome(UNCODED, **RACK, **LINKS, cluster__workers_per_host=size)
    assert (got.total_s, got.cross_rack_bytes / 1e6) == pytest.approx((total_s, sent_mb), abs=1e-3)
    assert got.busiest_link[0] == f"{'worker' if size == 1 else 'host'} 0 NIC in"


@pytest.mark.parametrize(
    ("fault", "total_s"),
    [
        ({"kind": "pause", "worker": 0}, 10),
        ({"kind": "pause", "host": 0}, 13),
        ({"kind": "cut", "worker": 0}, 13),
    ],
)
def test_a_paused_worker_leaves_its_host_s_nic_running(fault, total_s):
    got = outcome(UNCODED, **RACK, **LINKS, cluster__workers_per_host=2, fault=[fault | {"duration": "10 s"}])
    assert got.total_s == pytest.approx(total_s, abs=1e-3)


def test_a_host_shares_a_draw_and_a_fault():
    settings = {
        "stragglers": {"delay": JITTER["delay"] | {"per": "host"}},
        "cluster__workers_per_host": [2, 3],
    }
    run = experiment(UNCODED, racks=2, workers=6, **settings, fault=[{"kind": "crash", "rack": 1, "host": 1}])
    conditions = run.samplers[0].conditions(0)
    delay_s = conditions.task(0)[1].tolist()
    assert [delay_s.index(drawn) for drawn in delay_s] == [0, 0, 2, 2, 4, 4, 6, 6, 6, 9, 9, 9]
    assert conditions.strikes[0].nodes == [9, 10, 11]
    assert sum(name.startswith("host") for name in run.scenario.racks.graph) == 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cluster.workers_per_host": 3}, "workers_per_host = 3, but rack 0 has 4 workers"),
        ({"cluster.workers_per_host": [1, 2]}, "2 values, but there are 1 racks"),
        ({"job.replicas": 2}, "preloaded"),
        ({"job.replicas": 3, "job.preloaded": "a", "cluster.workers_per_host": 2}, "the cluster has 2 hosts"),
        ({"fault": [{"kind": "crash", "host": 4}]}, "has 4 hosts"),
        ({"fault": [{"kind": "crash", "host": 0, "worker": 0}]}, "host or worker, not both"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(rackemu.InputError, match=message):
        rackemu.run(tables(UNCODED, **RACK), settings)


def test_a_host_stalls_once_all_its_workers_are_paused_by_whatever_faults():
    faults = [{"kind": "pause", "worker": worker, "duration": "10 s"} for worker in (0, 1)]
    assert outcome(
        UNCODED, **RACK, **LINKS, cluster__workers_per_host=2, fault=faults
    ).total_s == pytest.approx(13, abs=1e-3)


def test_a_dead_worker_s_chunk_leaves_the_shared_nic_to_its_neighbour():
    # Each host gets x and one chunk of 2 MB.
    crash = [{"kind": "crash", "worker": [0, 2]}]
    got = outcome({"kind": "mds", "k": 2}, **RACK, **LINKS, cluster__workers_per_host=2, fault=crash)
    assert got.total_s == pytest.approx(3, abs=1e-3)
