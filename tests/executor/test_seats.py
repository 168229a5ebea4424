from types import SimpleNamespace

import pytest
from builders import tables

from rackemu.executor.seats import Seats
from rackemu.scenario import parse_scenario


@pytest.mark.parametrize(
    ("count", "frozen", "per_host", "expected"),
    [
        (7, [], 1, [0, 1, 2, 3, 4, 5, 6]),
        (6, [], 1, [0, 1, 2, 3, 1, 3, 3]),
        (4, [3], 1, [0, 1, 2, 3, 1, 2, 2]),
        (7, [4, 6], 1, [0, 1, 2, 3, 1, 5, 3]),
        (7, [], 2, [0, 0, 2, 2, 4, 5, 6]),
        (2, [], 2, [0, 0, 1, 1, 0, 1, 1]),
        (3, [], 1, [0, 1, 2, 0, 1, 0, 0]),
    ],
)
def test_two_racks_of_two_then_their_submasters_then_the_master(count, frozen, per_host, expected):
    cluster = parse_scenario(tables(racks=2, workers=2, cluster__workers_per_host=per_host)).racks
    workers = [SimpleNamespace(name=name, is_answering=name not in frozen) for name in range(count)]
    seats = Seats(cluster, workers, may_fold=True)
    assert [seats.of(node).name for node in range(7)] == expected
