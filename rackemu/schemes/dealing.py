"""Many tasks for each worker: how many, how to cut them, and who gets which."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from rackemu import limits
from rackemu.arrays import Floats, Ints
from rackemu.cluster import Cluster
from rackemu.cluster.keys import MEASURED
from rackemu.codes.blocks import part_rows
from rackemu.codes.copies import CopiesDecoder
from rackemu.codes.decoder import product_cost
from rackemu.errors import InputError
from rackemu.keys import Count
from rackemu.plan import Collector, Goal, Job, Plan, Site
from rackemu.plan.iteration import products_of
from rackemu.plan.storage import Storage
from rackemu.schemes.inner import add_tasks, collect_tasks, decoder_of, moved_entries
from rackemu.schemes.placement import receiving_s, share_s, spread
from rackemu.schemes.space import Bounds, Split
from rackemu.schemes.tiling import tiled

TaskCount = Annotated[Count, Field(le=limits.TASKS_PER_WORKER)]

_MOST_TASKS, _MOST_IN_ALL = 16, 160_000
"""By default, for each worker and for the cluster. More gain little, and take long to emulate."""
_MOST_CHANGE = 0.25


def check_total(tasks: int) -> None:
    if tasks > limits.TASKS:
        raise InputError(f"{tasks:,} tasks in all is past the limit of {limits.TASKS:,}")


def relative_speeds(plan: Plan, split: Split, workers: Ints, parts: int = 1) -> Floats:
    """At one block of this split, to the fastest worker's. All are 1 if that is measured or unlimited."""
    job, cluster = plan.job, plan.cluster
    fastest = cluster.speeds[: cluster.workers].max()
    if fastest in (MEASURED, math.inf):
        return np.ones(len(workers))
    cost = product_cost(*map(part_rows, (job.rows, job.depth, job.columns), (split[0], parts, split[1])))
    # No worker computes faster than its memory feeds it.
    most = cluster.keys.memory * cost.flops / cost.touched_bytes if job.work is None else math.inf
    speeds: Floats = np.minimum(cluster.speeds[workers], most) / min(fastest, most)
    return speeds


def usual_tasks(
    job: Job, cluster: Cluster, split: Split, by_rows: bool = False, parts: int = 1, gradients: bool = False
) -> int:
    """For each worker. More tasks shorten the wait for the last one, but add overhead and padding.

    With `gradients`, each also adds a whole gradient to what the master must receive.
    """
    shares = math.prod(split) * parts
    products = products_of(job, gradients)
    wholes_s = [share_s(product, cluster, shares) * (2 if gradients else 1) for product in products]
    replies_s = shares * receiving_s(job.depth, cluster) if gradients else 0.0
    if not any(wholes_s):
        return 1

    def product_s(product: Job, whole_s: float, tasks: int) -> float:
        rows, columns, inner = (tasks, 1, 1) if by_rows else task_cut(product, split, parts, tasks)
        entries = part_rows(product.rows, split[0] * rows) * part_rows(product.columns, split[1] * columns)
        share = entries * shares / (product.rows * product.columns) * _depth_share(product, parts * inner)
        task_s = whole_s * share + product.task_overhead
        return task_s + tasks * max(task_s, replies_s)

    def estimate_s(tasks: int) -> float:
        return sum(product_s(product, whole_s, tasks) for product, whole_s in zip(products, wholes_s))

    most = max(min(_MOST_TASKS, _MOST_IN_ALL // shares), 1)
    return min(range(1, most + 1), key=estimate_s)


def _depth_share(job: Job, parts: int) -> float:
    return part_rows(job.depth, parts) / job.depth


def task_choices(bounds: Bounds) -> list[int]:
    """For the tuner, which cannot afford as many on a large cluster."""
    most = max(_MOST_IN_ALL // bounds.cluster.workers, 2)
    return [tasks for tasks in (1, 2, 3, 4, 6, 9, 12, 16, 24, 36) if tasks <= most]


def finer_cut(job: Job, split: Split, tasks: int) -> Split:
    """One worker's block of the answer as rows and columns of tasks, so that a task's inputs are small."""
    cuts = [(tasks // columns, columns) for columns in range(1, tasks + 1) if tasks % columns == 0]
    if job.has_vector:
        return cuts[0]
    return min(cuts, key=lambda cut: job.rows / (split[0] * cut[0]) + job.columns / (split[1] * cut[1]))


def task_cut(job: Job, split: Split, parts: int, tasks: int) -> tuple[int, int, int]:
    """Rows, columns and inner parts. A worker's tasks cut the inner dimension only if its share does."""
    inners = [inner for inner in range(1, tasks + 1) if tasks % inner == 0] if parts > 1 else [1]
    return min(
        ((*finer_cut(job, split, tasks // inner), inner) for inner in inners),
        key=lambda cut: moved_entries(job, (split[0] * cut[0], split[1] * cut[1]), parts * cut[2]),
    )


def counts_by_speed(speeds: Floats, total: int) -> Ints:
    """Tasks for each worker, so that the last to finish does so as early as can be."""
    counts: Ints = np.floor(total * speeds / speeds.sum()).astype(np.int64)
    while (left := total - counts.sum()) > 0:
        next_s = (counts + 1) / speeds
        # Those whose next task would end before anyone's next but one.
        soonest = np.argsort(next_s, kind="stable")[
            : min(left, (next_s <= (next_s + 1 / speeds).min()).sum())
        ]
        counts[soonest] += 1
    return counts


def fitting_total(rows: int, speeds: Floats, total: int) -> int:
    """A count of tasks near `total` that these workers can share in proportion to their speeds."""
    if speeds.min() == speeds.max():
        return total

    def last_end(count: int) -> tuple[float, int]:
        return float((counts_by_speed(speeds, count) / speeds).max()) * part_rows(rows, count), abs(
            count - total
        )

    # Each count gives the slowest workers a whole number of tasks, or else the fastest.
    units = (speeds.sum() / speeds.min(), speeds.sum() / speeds.max())
    near = {round(unit * (total // unit + more)) for unit in units for more in (-1, 0, 1, 2)}
    return min(
        [total, *(count for count in sorted(near) if abs(count - total) <= _MOST_CHANGE * total)],
        key=last_end,
    )


@dataclass
class Deal:
    """The uncoded tasks of a plan: the answer's blocks, part by part. Each worker does its own in order."""

    plan: Plan
    split: Split
    parts: int
    workers: Ints
    """By task."""
    results: Ints
    _holders: dict[int, dict[int | None, list[int]]] = field(default_factory=dict)

    @classmethod
    def of(cls, plan: Plan, tiles: Split, tile_parts: int, tasks: int, by_speed: bool) -> "Deal":
        """Each worker gets one part of a tile of the answer, as with no scheme, cut into this many tasks."""
        shares = math.prod(tiles) * tile_parts
        check_total(shares * tasks)
        rows, columns, inner = task_cut(plan.job, tiles, tile_parts, tasks)
        owners = tiled(plan, spread(plan.cluster, shares), tiles, tile_parts)
        split, parts = (tiles[0] * rows, tiles[1] * columns), tile_parts * inner
        speeds = relative_speeds(plan, split, np.sort(owners), parts)
        if by_speed and split[1] == parts == 1:
            split = fitting_total(plan.job.rows, speeds, split[0]), 1
        elif by_speed and split == (1, 1):
            parts = fitting_total(plan.job.depth, speeds, parts)
        part, row, column = np.unravel_index(np.arange(parts * math.prod(split)), (parts, *split))
        places = part // inner, row // rows, column // columns
        workers = owners[np.ravel_multi_index(places, (tile_parts, *tiles), mode="clip")]
        if by_speed:  # neighbours' tiles share chunks, so a faster worker takes on some of the next one's
            workers[np.argsort(workers, kind="stable")] = np.repeat(
                np.sort(owners), counts_by_speed(speeds, len(workers))
            )
        return cls(plan, split, parts, workers, add_tasks(plan, workers, split, parts))

    def collect(self, collector: Callable[[Site, Goal], Collector]) -> None:
        collect_tasks(self.plan, self.results, self.split, len(self.results), collector)

    def decoder(self) -> CopiesDecoder:
        return decoder_of(self.plan.answer, len(self.results))

    @property
    def input_blocks(self) -> Ints:
        """[task, side]"""
        return self.plan.step_of(self.results[0])[0].inputs

    @cached_property
    def inputs(self) -> list[list[int]]:
        """By task: those that set it apart. An operand that is not cut is on every host with a task."""
        is_cut = [chunks * self.parts > 1 for chunks in self.split]
        inputs: list[list[int]] = self.input_blocks[:, is_cut].tolist()
        return inputs

    @property
    def shares_inputs(self) -> bool:
        """Whether a chunk that sets a task apart serves other tasks too."""
        return (min(self.split) if self.parts == 1 else max(self.split)) > 1

    @cached_property
    def has_copies(self) -> bool:
        """Whether hosts hold chunks that none of their own tasks reads."""
        return self.plan.job.replicas > 1 or len(self.plan.spare_copies[0]) > 0

    def chunk_bytes(self, block: int) -> float:
        return self._chunk_bytes[0 if block < self._first_right else 1]

    @cached_property
    def _first_right(self) -> int:
        return int(self.input_blocks[0, 1])

    @cached_property
    def _chunk_bytes(self) -> list[float]:
        return [self.plan.step_of(block)[0].size_bytes for block in self.input_blocks[0]]

    @cached_property
    def tasks_of(self) -> dict[int, list[int]]:
        tasks_of: dict[int, list[int]] = {}
        for task, worker in enumerate(self.workers.tolist()):
            tasks_of.setdefault(worker, []).append(task)
        return tasks_of

    @cached_property
    def storage(self) -> Storage:
        return Storage(self.plan)

    def holders_for(self, block: int, worker: int) -> list[int]:
        """Hosts to fetch a chunk from: one in the worker's rack if there is one, and one other."""
        if block not in self._holders:
            by_rack: dict[int | None, list[int]] = {None: list(self.storage.holders(block))}
            for host in by_rack[None]:
                by_rack.setdefault(self.plan.cluster.host_racks[host], []).append(host)
            self._holders[block] = by_rack
        lines = (self._holders[block].get(rack) for rack in (self.plan.cluster.rack_list[worker], None))
        return list(dict.fromkeys(hosts[worker % len(hosts)] for hosts in lines if hosts))

    def local_hosts(self, task: int) -> list[int]:
        """Its own worker's, and any others that hold all its preloaded inputs."""
        home = self.plan.cluster.host_list[self.workers[task]]
        if not self.has_copies:
            return [home]
        held = [self.storage.holders(block) for block in self.inputs[task] if self.storage.preloaded[block]]
        return [
            home,
            *(
                host
                for host in min(held, key=len, default=())
                if host != home and all(host in hosts for hosts in held)
            ),
        ]

    @cached_property
    def task_s(self) -> list[float]:
        """By worker: roughly a task's time with no straggling, as a scheduler would know it."""
        job, cluster = self.plan.job, self.plan.cluster
        entries = math.prod(self.plan.step_of(block)[0].shape[0] for block in self.input_blocks[0])
        entries *= 2 if self.plan.wants_gradient else 1
        fastest_s = (
            share_s(job, cluster, 1) * entries / (job.rows * job.columns) * _depth_share(job, self.parts)
        )
        speeds = relative_speeds(self.plan, self.split, np.arange(cluster.workers), self.parts)
        task_s: list[float] = (fastest_s / speeds + job.task_overhead).tolist()
        return task_s
