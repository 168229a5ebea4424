"""LT codes: each result is the sum of a few random data blocks, and peeling gets the data back."""

from collections.abc import Sequence
from functools import cached_property, partial
from heapq import heapify, heappop, heappush
from itertools import pairwise

import numpy as np

from rackemu.arrays import Floats, Ints
from rackemu.codes.decoder import ENTRY_BYTES, Cost, Recipe

_C, _DELTA = 0.03, 0.5
"""Of the robust soliton distribution, as Mallick et al. chose them."""
_DRAWS = 50
"""A graph that all its results together cannot peel is drawn again, up to this many times."""


def robust_soliton(k: int) -> Floats:
    """The chances of degrees 1 to k."""
    degree, ripple = np.arange(1.0, k + 1), _C * np.log(k / _DELTA) * np.sqrt(k)
    spike = round(k / ripple)
    weights = np.append(1 / k, 1 / (degree[1:] * degree[:-1]))
    weights += np.where(degree < spike, ripple / (degree * k), 0)
    weights += np.where(degree == spike, max(ripple * np.log(ripple / _DELTA) / k, 0), 0)
    chances: Floats = weights / weights.sum()
    return chances


class LT:
    def __init__(self, n: int, k: int) -> None:
        self.n, self.k = n, k
        for seed in range(_DRAWS):
            self.sums = _draw_sums(n, k, np.random.default_rng([seed, n, k]))
            """By result: the data blocks in it."""
            self.is_decodable = any(map(self.decoder().add, range(n)))
            if self.is_decodable:
                break

    @cached_property
    def mean_degree(self) -> float:
        return sum(map(len, self.sums)) / self.n

    def encode(self, data: Floats) -> Floats:
        return np.array([data[blocks].sum(axis=0) for blocks in self.sums])

    def decoder(self) -> "Peeling":
        return Peeling(self)

    def recipe(self, arrived: Sequence[int], entries: int) -> Recipe:
        """Of the results that could give a block, it takes the one whose rounding errors add up to least.

        Peeling in the order of arrival loses so many digits that it fails the check at 10,000 blocks.
        """
        sums, variance = self.sums, {result: float(len(self.sums[result])) for result in arrived}
        unknown = {result: len(sums[result]) for result in arrived}
        holding: list[list[int]] = [[] for _ in range(self.k)]
        for result in arrived:
            for block in sums[result]:
                holding[block].append(result)
        ready = [(1.0, result) for result in arrived if unknown[result] == 1]
        heapify(ready)
        step_of: dict[int, int] = {}
        reads: list[int] = []
        while ready:
            error, result = heappop(ready)
            if unknown[result]:
                solved = next(block for block in sums[result] if block not in step_of)
                step_of[solved] = len(reads)
                reads.append(result)
                for other in holding[solved]:
                    unknown[other] -= 1
                    variance[other] += error
                    if unknown[other] == 1:
                        heappush(ready, (variance[other], other))
        terms = sum(len(sums[result]) for result in reads)
        cost = Cost(
            f"LT peel {self.k}x{entries}", float(terms * entries), ENTRY_BYTES * (terms + self.k) * entries
        )
        return Recipe(
            np.array(reads), self.k + np.arange(self.k), cost, partial(self._peel, reads, list(step_of))
        )

    def _peel(self, reads: list[int], solved: list[int], results: Floats) -> Floats:
        data = np.zeros_like(results)
        for result, block, value in zip(reads, solved, results):
            data[block] = value - data[self.sums[result]].sum(axis=0)
        return data


class Peeling:
    """Tells when the results can be peeled. No arithmetic happens here."""

    def __init__(self, code: LT) -> None:
        self._sums, self.recipe = code.sums, code.recipe
        self._known, self._lacks = bytearray(code.k), code.k
        self._unknown: dict[int, int] = {}
        self._waiting: list[list[int]] = [[] for _ in range(code.k)]

    def add(self, index: int) -> bool:
        known, unknown = self._known, self._unknown
        blocks = [block for block in self._sums[index] if not known[block]]
        unknown[index] = len(blocks)
        for block in blocks:
            self._waiting[block].append(index)
        ripple = [index] if len(blocks) == 1 else []
        for result in ripple:
            if unknown[result]:
                solved = next(block for block in self._sums[result] if not known[block])
                known[solved] = True
                self._lacks -= 1
                for other in self._waiting[solved]:
                    unknown[other] -= 1
                    if unknown[other] == 1:
                        ripple.append(other)
        return not self._lacks

    def lacks(self) -> int:
        """At most: one result for each block that is not yet peeled."""
        return self._lacks


def _draw_sums(n: int, k: int, random: np.random.Generator) -> list[list[int]]:
    ends: Ints = np.cumsum(1 + random.choice(k, n, p=robust_soliton(k)))
    blocks = random.integers(k, size=ends[-1]).tolist()
    sums = [blocks[start:end] for start, end in pairwise([0, *ends.tolist()])]
    return [
        drawn if len(set(drawn)) == len(drawn) else random.choice(k, len(drawn), replace=False).tolist()
        for drawn in sums
    ]
