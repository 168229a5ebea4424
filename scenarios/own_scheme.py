"""A scheme of your own: A's chunks go in groups, and each group has one parity, their sum."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from rackemu import InputError
from rackemu.plan import Plan, Recipe, mixing_cost
from rackemu.schemes import Scheme, spread


class Groups(Scheme):
    kind: str = "groups"
    size: int = 4  # a key of this scheme: data chunks in a group

    def build(self, plan: Plan) -> None:
        if not 0 < self.size < plan.cluster.workers:
            raise InputError(f"size = {self.size}, but there are {plan.cluster.workers} workers")
        groups = plan.cluster.workers // (self.size + 1)
        k = groups * self.size
        data = plan.cut(plan.a, k)
        sums = plan.encode(plan.a, k, groups, partial(group_sums, groups), terms=self.size)
        results = plan.multiply(spread(plan.cluster, k + groups), np.append(data, sums), plan.b)
        plan.gather(results, (k, 1), partial(GroupDecoder, groups, self.size))

    @classmethod
    def choices(cls, bounds):  # for rackemu tune
        return {"size": range(1, bounds.cluster.workers)}


def group_sums(groups, chunks):
    return chunks.reshape(-1, groups, *chunks.shape[1:]).sum(axis=0)


class GroupDecoder:
    """Result i belongs to group i mod `groups`. A group is decodable with any `size` of its results."""

    def __init__(self, groups: int, size: int) -> None:
        self.groups, self.k, self.short = groups, groups * size, [size] * groups

    def add(self, index: int) -> bool:
        self.short[index % self.groups] -= 1
        return not self.lacks()

    def lacks(self) -> int:
        return sum(max(count, 0) for count in self.short)

    def recipe(self, arrived: Sequence[int], entries: int) -> Recipe:
        reads = np.array(arrived)
        missing = np.setdiff1d(np.arange(self.k), reads)
        # A missing chunk is its group's sum, less the group's other chunks.
        weights = (missing[:, None] % self.groups == reads % self.groups) * np.where(reads < self.k, -1, 1)
        order = np.argsort(np.append(reads, missing))[: self.k]
        cost = mixing_cost("subtract", 1, len(missing) * self.k // self.groups, entries)
        return Recipe(reads, order, cost, lambda results: np.tensordot(weights, results, 1))
