"""Product codes: a grid of results in which every line is a word of a small MDS code."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial, reduce
from math import prod

import numpy as np

from rackemu.arrays import Bools, Floats, Ints
from rackemu.codes.decoder import ENTRY_BYTES, Cost, Recipe
from rackemu.codes.peeling import Peeler, Sweep, schedule


@cache
def line_checks(n: int, k: int) -> Floats:
    """r orthonormal rows that every line's n blocks are orthogonal to. The data is the first k."""
    r = n - k
    if r == 1:
        checks = np.append(np.ones(k), -1.0)[None]
    elif r in (2, 3) and n <= 22:
        # The lowest harmonics gain digits on short lines. The parities sit far apart on the circle.
        apart = np.arange(r) * n // r
        angle = np.append(np.delete(np.arange(n), apart), apart) * np.pi * (r - 1) / n
        checks = np.array([np.cos(angle), np.sin(angle), np.ones(n)][:r])
    else:
        random = np.random.default_rng([n, k]).standard_normal((max(k, r), min(k, r)))
        orthonormal = np.linalg.qr(random)[0]
        checks = np.hstack([orthonormal.T if k >= r else orthonormal, -np.eye(r)])
    return np.linalg.qr(checks.T)[0].T if r else checks


@cache
def line_generator(n: int, k: int) -> Floats:
    checks = line_checks(n, k)
    return np.vstack([np.eye(k), -np.linalg.solve(checks[:, k:], checks[:, :k])])


def line_weights(n: int, k: int, missing: Bools) -> list[Floats]:
    """For each line, weights that give its missing blocks from the rest, by least squares on all checks."""
    checks, count = line_checks(n, k), missing.sum(axis=1)
    weights: list[Floats] = [checks] * len(missing)
    for erased in np.unique(count):
        lines = np.flatnonzero(count == erased)
        unknown = checks.T[np.nonzero(missing[lines])[1].reshape(len(lines), erased)]
        q, triangle = np.linalg.qr(unknown.transpose(0, 2, 1))
        solved = -np.linalg.solve(triangle, q.transpose(0, 2, 1)) @ checks * ~missing[lines, None, :]
        for line, rows in zip(lines, solved):
            weights[line] = rows
    return weights


class ProductCode:
    """Cells are numbered in row-major order; the data fills the corner nearest cell 0."""

    def __init__(self, n: Sequence[int], k: Sequence[int]) -> None:
        self.n, self.k = tuple(n), tuple(k)
        self.parities = tuple(a - b for a, b in zip(n, k))
        self.cells, self.data_count = prod(n), prod(k)

    @cached_property
    def data_cells(self) -> Ints:
        return np.arange(self.cells).reshape(self.n)[tuple(map(slice, self.k))].ravel()

    @cached_property
    def is_data(self) -> Bools:
        return np.isin(np.arange(self.cells), self.data_cells)

    @cached_property
    def parity_cells(self) -> list[Ints]:
        """By axis: the cells that `encode` makes along it, from the data and the earlier parities."""
        made: list[Ints] = []
        for axis, (n, k) in enumerate(zip(self.n, self.k)):
            lines = np.concatenate([self.data_cells, *made]).reshape(-1, k, prod(self.k[axis + 1 :]))
            made.append((lines[:, :1] + prod(self.n[axis + 1 :]) * np.arange(k, n)[:, None]).ravel())
        return made

    def encode(self, data: Floats) -> Floats:
        """The blocks of `parity_cells`, axis after axis. Each is a sum of the k blocks in its line."""
        parities, made = np.empty((self.cells - self.data_count, *data.shape[1:])), 0
        for axis, (n, k) in enumerate(zip(self.n, self.k)):
            width = prod(self.k[axis + 1 :]) * data[0].size
            for blocks in (data, parities[:made]):
                lines, count = len(blocks) * data[0].size // (k * width), len(blocks) // k * (n - k)
                out = parities[made : made + count].reshape(lines, n - k, width)
                np.matmul(line_generator(n, k)[k:], blocks.reshape(lines, k, width), out=out)
                made += count
        return parities

    def terms(self, cell: int) -> tuple[Ints, Floats]:
        """The data blocks that a cell is a sum of, and their weights."""
        position = np.unravel_index(cell, self.n)
        weights = reduce(np.kron, [line_generator(n, k)[at] for n, k, at in zip(self.n, self.k, position)])
        return np.flatnonzero(weights), weights[weights != 0]

    def decoder(self) -> "PeelingDecoder":
        return PeelingDecoder(self)

    def follower(self) -> Callable[[int], list[int]]:
        """Takes each cell as it arrives, and gives those that can be known from then on."""
        peeler = Peeler(self.n, self.parities)

        def follow(cell: int) -> list[int]:
            before = len(peeler.order)
            peeler.add(cell)
            return peeler.order[before:]

        return follow

    def recipe(self, arrived: Sequence[int], entries: int) -> Recipe:
        known, needed = np.zeros(self.cells, bool), self.is_data.copy()
        known[arrived] = True
        sweeps = schedule(self.n, self.parities, known, needed)
        if not sweeps:
            return Recipe(self.data_cells, np.arange(self.data_count))
        # The results are stacked as the whole grid, so that each line is a strided view. Any result that
        # is read anyway fills the gaps, where its weight is zero.
        reads = np.where(known & needed, np.arange(self.cells), np.argmax(known & needed))
        terms = sum(int(s.wanted.sum(axis=1) @ (~s.missing).sum(axis=1)) for s in sweeps)
        touched = sum(int((s.wanted | ~s.missing).sum()) for s in sweeps)
        cost = Cost(f"peel {self.n}x{entries}", 2.0 * terms * entries, ENTRY_BYTES * touched * entries)
        place, last = np.arange(self.cells), sweeps[-1].cells[sweeps[-1].wanted]
        place[last] = self.cells + np.arange(len(last))
        return Recipe(reads, place[self.data_cells], cost, partial(self._peel, sweeps))

    def _peel(self, sweeps: list[Sweep], results: Floats) -> Floats:
        """Gives the last sweep's blocks. The others go into the grid, where later sweeps read them."""
        grid, solved = results.reshape(self.cells, -1), results[:0]
        for sweep, (axis, lines, missing, wanted) in enumerate(sweeps, 1):
            stride, count = prod(self.n[axis + 1 :]), 0
            solved = np.empty((wanted.sum(), grid.shape[1]))
            weights = line_weights(self.n[axis], self.k[axis], missing)
            for cells, rows, absent, needed in zip(lines, weights, missing, wanted):
                rows, line = rows[needed[absent]], grid[cells[0] : cells[-1] + 1 : stride]
                count += len(np.matmul(rows, line, out=solved[count : count + len(rows)]))
            if sweep < len(sweeps):
                grid[lines[wanted]] = solved
        return solved.reshape(len(solved), *results.shape[1:])


class PeelingDecoder:
    def __init__(self, code: ProductCode) -> None:
        self._code, self._peeler = code, Peeler(code.n, code.parities)
        self.add, self.recipe = self._peeler.add, code.recipe

    def lacks(self) -> int:
        """Counts the cells that it takes to fill a copy of the grid, in order."""
        peeler, lacking = Peeler(self._code.n, self._code.parities), 0
        for cell in self._peeler.order:
            peeler.add(cell)
        for cell in range(self._code.cells):
            known = len(peeler.order)
            peeler.add(cell)
            lacking += len(peeler.order) > known
        return lacking
