"""Splits, and which workers get which tasks."""

from collections import Counter

import numpy as np
import pytest
from builders import experiment, outcome, tables

import rackemu
from rackemu.scenario import parse_scenario

SQUARE = {"a": [2000, 1200], "b": [2000, 1200], "arithmetic": "none"}


def tasks(scheme, **settings):
    """The rack, the chunk of A and the chunk of B of each task."""
    plan = experiment(scheme, **{"job": SQUARE} | settings).programs[0].plan
    step = plan.step_of(plan.answer.results[0])[0]
    return plan.cluster.rack_of[step.nodes], *step.inputs.T


@pytest.mark.parametrize(
    ("workers", "job", "split"),
    [
        (200, SQUARE, (20, 10)),
        (199, SQUARE, (14, 14)),  # three idle workers save 86% of the traffic
        (7, SQUARE, (7, 1)),
        (36, SQUARE | {"b": [2000, 300]}, (12, 3)),
        (36, {"kind": "matvec", "a": [99, 9]}, (36, 1)),
    ],
)
def test_the_default_split_has_the_least_traffic_that_keeps_workers_busy(workers, job, split):
    assert (
        parse_scenario(tables({"kind": "uncoded"}, racks=1, workers=workers, job=job)).scheme[0].split
        == split
    )


def test_unused_workers_are_spread_over_the_racks():
    racks, *_ = tasks({"kind": "uncoded", "split": [3, 4]}, racks=3, workers=[8, 4, 12])
    assert Counter(racks.tolist()) == {0: 4, 1: 2, 2: 6}


@pytest.mark.parametrize(
    ("workers", "copies"), [([4] * 5, 2), ([4] * 5, 3), ([9, 2, 3], 2), ([1, 7, 7, 2], 3)]
)
def test_copies_sit_in_different_racks(workers, copies):
    placed = list(zip(*tasks({"kind": "replication", "copies": copies}, racks=len(workers), workers=workers)))
    assert len(set(placed)) == len(placed)
    assert set(Counter(task[1:] for task in placed).values()) == {copies}


@pytest.mark.parametrize(
    ("scheme", "racks"),
    [
        ({"kind": "uncoded"}, 4),
        ({"kind": "speculative"}, 4),
        ({"kind": "replication"}, 8),
        ({"kind": "mds", "k": 64}, 4),
    ],
)
def test_flat_schemes_give_each_rack_a_square_tile(scheme, racks):
    rack, left, right = tasks(scheme, racks=racks, workers=16)
    assert len({*zip(rack, left), *zip(rack, right)}) == racks * (
        4 + 4
    )  # two rows of the grid would need 2 + 8


def test_mds_data_workers_share_chunks_and_parity_workers_do_not():
    _, left, right = tasks({"kind": "mds", "split": [4, 3]})
    assert sorted(Counter(left.tolist()).values()) == [1] * 4 + [3] * 4
    assert sorted(Counter(right.tolist()).values()) == [1] * 4 + [4] * 3


@pytest.mark.parametrize(
    ("scheme", "chunks_per_rack"),
    [
        ({"k": 12}, 4 + 4),  # a 4 x 4 tile is the least, and with four parities it peels
        ({"k": 14}, 2 + 8),  # with two, a tile may be only two thick
        ({"k": 14, "placement": "compact"}, 4 + 4),
    ],
)
def test_a_grid_crosses_few_uplinks(scheme, chunks_per_rack):
    scheme = {"kind": "product", "n": 16} | scheme
    racks, left, right = tasks(scheme, racks=16, workers=16)
    assert len({*zip(racks, left), *zip(racks, right)}) == 16 * chunks_per_rack


@pytest.mark.parametrize(
    ("n", "k", "d", "sizes"),
    [
        (6, 5, 2, [6] * 6),
        (7, 5, 2, [13] * 4),
        (4, 3, 3, [16] * 4),
        (3, 2, 4, [20, 25, 18, 20]),
        (9, 8, 2, [7] * 12),
    ],
)
def test_a_grid_survives_the_loss_of_any_rack(n, k, d, sizes):
    for rack in range(len(sizes)):
        settings = {"racks": len(sizes), "workers": sizes, "fault": [{"kind": "crash", "rack": rack}]}
        assert outcome({"kind": "product", "n": n, "k": k, "d": d}, **settings).error < 1e-9


def test_it_says_when_no_placement_survives_a_rack():
    plan = experiment({"kind": "product", "n": 4, "k": 3}, racks=2, workers=8).programs[0].plan
    assert "if a whole rack is lost" in plan.notes[0]
    assert len(np.unique(plan.step_of(plan.answer.results[0])[0].nodes)) == 16


@pytest.mark.parametrize("kind", ["mds", "polynomial"])
def test_a_prime_k_is_lowered_to_one_that_cuts_both_matrices(kind):
    """29 x 1 would send all of B to each worker. 28 = 7 x 4 sends 1/7 + 1/4 of a matrix."""
    links = {"cluster__nic": "25 Gbit/s", "cluster__uplink": "40 Gbit/s", "cluster__speed": "10 GFLOP/s"}
    job = {"a": [2000, 1500], "b": [2000, 1500], "arithmetic": "none"}
    schemes = {"kind": kind, "k": 29}, {"kind": kind, "split": [29, 1], "name": "stated"}
    lowered, stated = rackemu.run(tables(*schemes, racks=6, workers=6, job=job, **links)).schemes
    assert (lowered.results_needed, stated.results_needed) == (28, 29)
    assert "results and not k = 29" in " ".join(lowered.notes)
    assert lowered.total_s.mean < stated.total_s.mean
