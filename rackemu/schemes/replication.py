from collections.abc import Iterable
from functools import partial
from typing import Any, Literal

import numpy as np

from rackemu.arrays import Floats
from rackemu.cluster import Cluster
from rackemu.errors import InputError
from rackemu.keys import Count
from rackemu.plan import Gather, Goal, Job, Plan, Site
from rackemu.schemes.inner import add_tasks, best_inner_parts, collect_tasks, decoder_of
from rackemu.schemes.placement import spread
from rackemu.schemes.plain import PlainScheme, starting_cuts
from rackemu.schemes.space import Bounds, Table
from rackemu.schemes.tiling import tiled
from rackemu.theory.decodable import kth
from rackemu.theory.formula import Formula, Times, kth_result


class Replication(PlainScheme):
    """Each task runs in several racks at once. The job is done when one copy of each task has finished."""

    kind: Literal["replication"] = "replication"
    copies: Count = 2
    """The number of copies of each task."""

    def resolved(self, job: Job, cluster: Cluster) -> dict[str, Any]:
        tasks = self.available(cluster) // self.copies
        if not tasks:
            raise InputError(f"copies = {self.copies}, but there are {self.available(cluster)} workers")
        # A rack holds one copy of a task, so workers past that in an outsized rack are of no use.
        while (fitting := sum(self._room(cluster, tasks)) // self.copies) < tasks:
            tasks = fitting
        return self.cut_within(job, cluster, tasks)

    def build(self, plan: Plan) -> None:
        cluster, split, tasks = plan.cluster, self.chosen_split, self.shares
        if cluster.racks < self.copies:
            plan.notes.append("there are fewer racks than copies, so some copies share a rack")
        workers = spread(cluster, tasks * self.copies, self._room(cluster, tasks))
        workers = tiled(plan, workers, split, self.copies * self.parts)
        results = add_tasks(plan, workers, split, self.parts, self.copies)
        collect_tasks(plan, results, split, tasks, partial(FirstCopyWins, tasks=tasks))

    def decodable_s(self, plan: Plan, ends_s: Floats) -> Floats:
        first_copies_s = ends_s.reshape(len(ends_s), self.copies, -1).min(axis=1)
        return kth(first_copies_s, self.shares)

    def survives(self, plan: Plan, racks: int) -> bool:
        homes = plan.cluster.rack_of[plan.nodes_of(plan.answer.results)].reshape(self.copies, -1)
        return bool((np.diff(np.sort(homes, axis=0), axis=0) > 0).sum(axis=0).min() >= racks)

    def formula(self, plan: Plan, times: Times, seed: int) -> Formula:
        return kth_result(times, self.shares, self.shares, self.copies)

    @classmethod
    def starts(cls, bounds: Bounds) -> Iterable[Table]:
        for copies in dict.fromkeys((2, 3, 4, max(2, bounds.lost_racks + 1))):
            for cut in starting_cuts(bounds.job, max(1, bounds.workers // copies)):
                split = cut["split"] if bounds.workers < bounds.cluster.workers else None
                yield cut | {"copies": copies, "split": split}

    def moves(self, bounds: Bounds, scale: float) -> Iterable[Table]:
        for copies in sorted({self.copies + 1, max(2, self.copies - 1)}):
            yield from ({"copies": copies, "split": split} for split in (self.split, None))
            if self.parts > 1:
                parts = best_inner_parts(bounds.job, max(1, bounds.workers // copies))
                yield {"copies": copies, "split": None, "inner_parts": parts}
        yield from super().moves(bounds, scale)

    def _room(self, cluster: Cluster, tasks: int) -> list[int]:
        most = tasks if cluster.racks >= self.copies else cluster.workers
        return [min(size, most) for size in cluster.rack_sizes]


class FirstCopyWins(Gather):
    """Cancels a task's other copies as soon as one is in."""

    def __init__(self, site: Site, goal: Goal, tasks: int) -> None:
        self._tasks = tasks
        super().__init__(site, goal, partial(decoder_of, goal, tasks))

    def on_result(self, index: int) -> None:
        self.site.cancel(range(index % self._tasks, len(self.goal.results), self._tasks))
        super().on_result(index)
