from collections import Counter

import pytest
from builders import experiment, tables
from emulator.policies import Pieces

import rackemu
from rackemu.plan.storage import Storage

MATVEC = {"kind": "matvec", "a": [1440, 10], "preloaded": "a", "arithmetic": "none"}
MATMUL = {"a": [10, 1440], "b": [10, 1440], "arithmetic": "none"}


@pytest.mark.parametrize(
    ("scheme", "job", "settings", "storage"),
    [
        ({"kind": "uncoded"}, MATVEC, {}, 1),
        ({"kind": "uncoded"}, MATVEC, {"job__replicas": 3}, 3),
        ({"kind": "replication"}, MATVEC, {}, 2),
        ({"kind": "replication"}, MATVEC, {"job__replicas": 3}, 3),
        ({"kind": "mds", "k": 12}, MATVEC, {}, 16 / 12),
        ({"kind": "mds", "k": 12}, MATVEC, {"job__replicas": 2}, (2 * 12 + 4) / 12),
        ({"kind": "polynomial", "k": 12}, MATVEC, {}, 16 / 12),
        ({"kind": "polynomial", "k": 12, "primes": 4}, MATVEC, {}, 2 * 16 / 12),
        ({"kind": "hierarchical", "inner": 3, "outer": 3}, MATVEC, {}, 16 / 9),
        ({"kind": "uncoded"}, MATMUL, {}, 4),  # each worker has a quarter of A and of B
        ({"kind": "uncoded"}, MATMUL, {"cluster__workers_per_host": 4}, 2),  # each host has half of each
    ],
)
def test_storage_counts_each_host_s_copy(scheme, job, settings, storage):
    assert rackemu.run(tables(scheme, job=job, **settings)).best.storage == pytest.approx(storage)


@pytest.mark.parametrize(("racks", "workers", "replicas"), [(4, 4, 3), (1, 6, 2), (2, 2, 4)])
def test_replicas_go_to_other_racks_and_load_the_hosts_evenly(racks, workers, replicas):
    plan = experiment(
        Pieces(pieces=6), racks=racks, workers=workers, job=MATVEC, job__replicas=replicas
    ).plans[0]
    storage, tasks = Storage(plan), plan.step_of(plan.answer.results[0])[0]
    holders = [list(storage.holders(chunk)) for chunk in tasks.inputs[:, 0].tolist()]
    assert [hosts[0] for hosts in holders] == tasks.nodes.tolist()
    assert all(len(set(hosts)) == replicas for hosts in holders)
    assert racks == 1 or all(hosts[0] // workers != hosts[1] // workers for hosts in holders)
    assert set(Counter(host for hosts in holders for host in hosts).values()) == {6 * replicas}
