"""No code at all: each data block is computed once, or several times over."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from rackemu.arrays import Floats
from rackemu.codes.decoder import ENTRY_BYTES, Cost, Recipe


class CopiesDecoder:
    """Result i is a copy of task i mod k. Tasks t, t + k / `parts`, ... add up to data block t."""

    def __init__(self, k: int, parts: int = 1) -> None:
        self._k, self._parts = k, parts
        self._first_copy: dict[int, int] = {}

    def add(self, index: int) -> bool:
        self._first_copy.setdefault(index % self._k, index)
        return len(self._first_copy) == self._k

    def recipe(self, arrived: Sequence[int], entries: int) -> Recipe:
        reads = np.fromiter(self._first_copy.values(), np.int64)
        by_task = np.argsort(reads % self._k)
        if self._parts == 1:
            return Recipe(reads, order=by_task)
        k, blocks = self._k, self._k // self._parts
        label = f"add {self._parts} parts of {blocks}x{entries}"
        cost = Cost(label, (k - blocks) * entries, ENTRY_BYTES * (k + blocks) * entries)
        return Recipe(reads[by_task], k + np.arange(blocks), cost, partial(_sums, self._parts))

    def lacks(self) -> int:
        return self._k - len(self._first_copy)


def _sums(parts: int, results: Floats) -> Floats:
    sums: Floats = results.reshape(parts, -1, *results.shape[1:]).sum(axis=0)
    return sums
