"""Choosing workers, and how to cut a job among them."""

import math
from collections.abc import Sequence

import numpy as np

from rackemu.arrays import Ints
from rackemu.cluster import Cluster
from rackemu.codes.blocks import part_rows
from rackemu.plan import Job, Plan

_MOST_IDLE = 0.05
_WORTH_IDLING = 1.5


def spread(cluster: Cluster, count: int, sizes: Sequence[int] | None = None) -> Ints:
    """`count` workers in rack order, from the first `sizes` of each rack. The unused are spread evenly."""
    return _evenly(cluster.rack_sizes, cluster.rack_sizes if sizes is None else sizes, count)


def spread_hosts(cluster: Cluster, count: int) -> Ints:
    return _evenly(cluster.rack_hosts, cluster.rack_hosts, count)


def _evenly(by_rack: Sequence[int], usable: Sequence[int], count: int) -> Ints:
    room, first = np.array(usable), np.cumsum((0, *by_rack[:-1]))
    rack = np.repeat(np.arange(len(room)), room)
    place = np.arange(room.sum()) - np.repeat(np.cumsum(room) - room, room)
    chosen = np.argsort((place + 0.5) / room[rack], kind="stable")[:count]
    numbers: Ints = np.sort(first[rack[chosen]] + place[chosen])
    return numbers


def best_split(job: Job, tasks: int, exact: bool = False) -> tuple[int, int]:
    """The cut with the least traffic. Unless `exact`, a few workers may idle where that saves much of it."""
    if job.kind == "matvec":
        return tasks, 1

    def traffic(split: tuple[int, int]) -> tuple[int, int]:
        m, h = split
        return part_rows(job.rows, m) + part_rows(job.columns, h), h

    cuts = [(side, tasks // side) for side in range(1, math.isqrt(tasks) + 1)]
    cuts += [(h, m) for m, h in cuts]
    busy = min((cut for cut in cuts if math.prod(cut) == tasks), key=traffic)
    nearly = min((cut for cut in cuts if math.prod(cut) >= (1 - _MOST_IDLE) * tasks), key=traffic)
    return busy if exact or traffic(busy)[0] <= _WORTH_IDLING * traffic(nearly)[0] else nearly


def chunk_pairs(plan: Plan, split: tuple[int, int], copies: int = 1) -> tuple[Ints, Ints]:
    """The chunk of A and the chunk of B behind each block of the answer, row by row, `copies` times over."""
    return every_pair(plan.cut(plan.a, split[0]), plan.cut(plan.b, split[1]), copies)


def every_pair(left: Ints, right: Ints, copies: int = 1) -> tuple[Ints, Ints]:
    return np.tile(np.repeat(left, len(right)), copies), np.tile(right, len(left) * copies)
