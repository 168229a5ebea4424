"""Schemes whose workers are all alike, and report straight to the master."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from rackemu.arrays import Floats, Ints
from rackemu.cluster import Cluster
from rackemu.errors import InputError
from rackemu.keys import Count, CountOrShare, count_of
from rackemu.plan import Job, Plan
from rackemu.schemes.placement import best_split, is_lopsided, spread, threshold_split
from rackemu.schemes.scheme import Scheme
from rackemu.schemes.space import Bounds, Table, split_moves, splits_near, stride, threshold_stride
from rackemu.theory.decodable import kth
from rackemu.theory.formula import Formula, Times, kth_result


class SpreadScheme(Scheme):
    workers: Count | None = None
    """Use at most this many workers, spread evenly over the racks. Default: all."""

    def available(self, cluster: Cluster) -> int:
        if self.workers and self.workers > cluster.workers:
            raise InputError(f"workers = {self.workers}, but the cluster has {cluster.workers}")
        return self.workers or cluster.workers

    def placed(self, cluster: Cluster) -> Ints:
        return spread(cluster, self.available(cluster))


class FlatScheme(SpreadScheme):
    split: tuple[Count, Count] | None = None
    """[m, h] cuts A into m chunks and B into h. Default: the cut that sends the least data and keeps the
    workers busy.
    """

    optional_keys: ClassVar[Sequence[Sequence[str]]] = [["split"]]

    def split_within(self, job: Job, tasks: int) -> tuple[int, int]:
        """The stated split if it makes at most this many data blocks, or else the best one."""
        if self.split is None:
            return best_split(job, tasks)
        m, h = self.split
        if job.has_vector and h != 1:
            raise InputError(f"split = [{m}, {h}], but A x is cut by rows only: use [{m * h}, 1]")
        if m * h > tasks:
            raise InputError(
                f"split = [{m}, {h}] makes {m * h} tasks, but there are only enough workers for {tasks}"
            )
        return self.split

    @property
    def chosen_split(self) -> tuple[int, int]:
        assert self.split, "a scenario resolves its schemes before they are built"
        return self.split

    def moves(self, bounds: Bounds, scale: float) -> Iterable[Table]:
        yield from super().moves(bounds, scale)
        step = stride(math.prod(self.chosen_split), scale / 2)
        yield from ({"split": split} for split in split_moves(bounds.job, self.chosen_split, step, scale))


class ThresholdScheme(FlatScheme):
    """A flat scheme that is done when any k results are in."""

    k: CountOrShare | None = None
    """The number of results needed to decode, or a share of the workers such as `"80%"`. Give this or
    `split`. If k cuts the job badly, as a prime does, a slightly lower k is used where that is faster.
    """

    optional_keys: ClassVar[Sequence[Sequence[str]]] = ()

    def resolved(self, job: Job, cluster: Cluster) -> dict[str, Any]:
        n = self.available(cluster)
        if self.k is None and self.split is None:
            raise InputError("k is missing; give k, the number of results needed, or split = [m, h]")
        if not self.k:
            return {"k": math.prod(split := self.split_within(job, n)), "split": split}
        if (k := count_of(self.k, n)) > n:
            raise InputError(f"k = {k}, but there are {n} workers")
        usual = threshold_split(job, cluster, k)
        m, h = self.split_within(job, n) if self.split else usual
        if k != m * h and (m, h) != usual:
            raise InputError(f"k = {k}, but split = [{m}, {h}] makes {m * h} blocks")
        return {"k": k, "split": (m, h)}

    def split_notes(self, job: Job) -> list[str]:
        """Why it needs fewer results than k, or why it sends so much."""
        (m, h), k = self.chosen_split, int(self.k or 0)
        if m * h < k:
            exact = " x ".join(map(str, best_split(job, k, exact=True)))
            return [
                f"the job is cut {m} x {h}, so it needs {m * h} results and not k = {k}. The best cut into "
                f"{k} is {exact}, which sends much more data. Set split to choose the cut yourself"
            ]
        if "split" in self._derived and job.preloaded != "all" and is_lopsided(job, (m, h)):
            return [
                f"the best cut into k = {k} blocks is {m} x {h}, which sends each worker much more data "
                "than a nearby k would"
            ]
        return []

    def decodable_s(self, plan: Plan, ends_s: Floats) -> Floats:
        return kth(ends_s, math.prod(self.chosen_split))

    def survives(self, plan: Plan, racks: int) -> bool:
        return fewest_left(plan, racks) >= math.prod(self.chosen_split)

    def formula(self, plan: Plan, times: Times, seed: int) -> Formula:
        return kth_result(times, plan.workers, math.prod(self.chosen_split))

    @classmethod
    def work_factor(cls, job: Job) -> int:
        """A task's flops, over those of the same product in floating point."""
        return 1

    def moves(self, bounds: Bounds, scale: float) -> Iterable[Table]:
        most, n, k = bounds.cluster.workers, self.available(bounds.cluster), math.prod(self.chosen_split)
        step = threshold_stride(n, k, scale)
        splits = split_moves(bounds.job, self.chosen_split, step, scale)
        yield from ({"split": split} for split in splits)
        yield from ({"split": self.split, "workers": workers} for workers in (n - step, n + step, most))
        for growth in (1 - scale / 2, 1 + scale / 2) if scale else ():
            for split in splits_near(bounds.job, round(k * growth), self.chosen_split)[:1]:
                yield {"split": split, "workers": round(n * growth)}
        if n < most:
            yield from ({"split": split, "workers": n - k + math.prod(split)} for split in splits)
            yield from ({"split": split, "workers": None} for split in splits[:4])

    @classmethod
    def tidied(cls, table: Table, bounds: Bounds) -> Table | None:
        if not table.get("split"):
            return table
        most, k = bounds.cluster.workers, math.prod(table["split"])
        affordable = k * bounds.most_work / cls.work_factor(bounds.job) + 1e-9
        n = int(min(table.get("workers") or most, most, affordable))
        return table | {"k": None, "workers": None if n == most else n} if n > k else None


def fewest_left(plan: Plan, racks: int) -> int:
    """The results that still come when the racks with the most, this many, are lost."""
    by_rack = np.bincount(plan.cluster.rack_of[plan.nodes_of(plan.answer.results)])
    return int(np.sort(by_rack)[:-racks].sum())
