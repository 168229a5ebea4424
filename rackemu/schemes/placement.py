"""Choosing workers, and how to cut a job among them."""

import math
from collections.abc import Sequence

import numpy as np

from rackemu.arrays import Ints
from rackemu.cluster import Cluster
from rackemu.cluster.keys import MEASURED
from rackemu.codes.blocks import part_rows
from rackemu.codes.decoder import ENTRY_BYTES, product_cost
from rackemu.plan import Job, Plan

MOST_IDLE = 0.05
_WORTH_IDLING = 1.5
_LOWEST_THRESHOLD = 0.85
"""Of the k that was asked for."""
_USUAL_SPEED = 30e9
"""Stands in for a measured speed, which is not known when a scheme is planned."""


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
    if job.has_vector:
        return tasks, 1

    def traffic(split: tuple[int, int]) -> tuple[int, int]:
        return _input_rows(job, split), split[1]

    cuts = [(side, tasks // side) for side in range(1, math.isqrt(tasks) + 1)]
    cuts += [(h, m) for m, h in cuts]
    busy = min((cut for cut in cuts if math.prod(cut) == tasks), key=traffic)
    nearly = min((cut for cut in cuts if math.prod(cut) >= (1 - MOST_IDLE) * tasks), key=traffic)
    return busy if exact or traffic(busy)[0] <= _WORTH_IDLING * traffic(nearly)[0] else nearly


def share_s(job: Job, cluster: Cluster, parts: int) -> float:
    """Roughly what the fastest worker takes for one of this many parts of the job."""
    if job.work is not None:
        return job.work / parts
    cost, speed = product_cost(job.rows, job.depth, job.columns), cluster.speeds[: cluster.workers].max()
    flops_s = cost.flops / (_USUAL_SPEED if speed == MEASURED else speed)
    return float(max(flops_s, cost.touched_bytes / cluster.keys.memory)) / parts


def receiving_s(entries: float, cluster: Cluster) -> float:
    """What these take of the master's link."""
    return float(ENTRY_BYTES * entries / cluster.capacities[cluster.nic(cluster.master) ^ 1])


def is_lopsided(job: Job, split: tuple[int, int]) -> bool:
    """Whether a worker's chunks are much larger than they would be with a few blocks fewer."""
    if job.has_vector:
        return False
    return _input_rows(job, split) > _WORTH_IDLING * min(
        _input_rows(job, cut) for cut in _cuts_below(job, math.prod(split))
    )


def threshold_split(job: Job, cluster: Cluster, k: int) -> tuple[int, int]:
    """Into k blocks; or, if that is lopsided, a few fewer where sending less outweighs larger tasks."""
    exact = best_split(job, k, exact=True)
    if job.preloaded == "all" or not is_lopsided(job, exact):
        return exact

    def estimate_s(split: tuple[int, int]) -> float:
        rows = part_rows(job.columns, split[1]) if job.preloaded == "a" else _input_rows(job, split)
        return share_s(job, cluster, math.prod(split)) + ENTRY_BYTES * rows * job.depth / float(
            cluster.capacities[0]
        )

    return min(_cuts_below(job, k), key=estimate_s)


def _cuts_below(job: Job, k: int) -> list[tuple[int, int]]:
    counts = range(k, max(math.ceil(_LOWEST_THRESHOLD * k), k - 2 * math.isqrt(k)) - 1, -1)
    return [best_split(job, count, exact=True) for count in counts]


def _input_rows(job: Job, split: tuple[int, int]) -> int:
    return part_rows(job.rows, split[0]) + part_rows(job.columns, split[1])


def chunk_pairs(plan: Plan, split: tuple[int, int]) -> tuple[Ints, Ints]:
    """The chunk of A and the chunk of B behind each block of the answer, row by row."""
    return every_pair(plan.cut(plan.a, split[0]), plan.cut(plan.b, split[1]))


def every_pair(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    return np.repeat(left, len(right)), np.tile(right, len(left))
