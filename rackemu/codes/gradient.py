"""Gradient codes: the sum of all the parts' gradients, from the replies of all workers but a few."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from rackemu.arrays import Floats, Ints
from rackemu.codes.blocks import mix
from rackemu.codes.decoder import Recipe, mixing_cost
from rackemu.codes.mds import AnyK


def weighted_gradient(weights: Sequence[float], *inputs: Floats) -> Floats:
    """Of half the squared norm of each chunk times the vector, as a column."""
    *chunks, vector = inputs
    parts = (weight * (chunk.T @ (chunk @ vector.T)) for weight, chunk in zip(weights, chunks))
    return sum(parts, np.zeros(vector.T.shape))


class CyclicCode(AnyK):
    """Worker i weights parts i to i + s. Any n - s workers' weights have all ones among their sums."""

    def __init__(self, n: int, tolerate: int) -> None:
        self.n, self.k = n, n - tolerate
        self.parts: Ints = (np.arange(n)[:, None] + np.arange(tolerate + 1)) % n

    @cached_property
    def weights(self) -> Floats:
        """Each row is in the null space of one random matrix, and so is the row of ones."""
        checks = np.random.default_rng([self.n, self.k]).standard_normal((self.n - self.k, self.n))
        checks -= checks.mean(axis=1, keepdims=True)
        others = [np.linalg.solve(checks[:, parts[1:]], -checks[:, parts[0]]) for parts in self.parts]
        rows = np.column_stack([np.ones(self.n), others])
        return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))

    def recipe(self, arrived: Sequence[int], entries: int) -> Recipe:
        reads = np.sort(arrived)
        cost = mixing_cost(f"cyclic decode ({self.n},{self.k})x{entries}", 1, len(reads), entries)
        cost = cost._replace(flops=cost.flops + 2.0 * self.n * len(reads) ** 2)
        return Recipe(reads, np.array([len(reads)]), cost, partial(self._solve, reads))

    def _solve(self, reads: Ints, results: Floats) -> Floats:
        from scipy.linalg import lstsq

        rows = np.zeros((len(reads), self.n))
        np.put_along_axis(rows, self.parts[reads], self.weights[reads], axis=1)
        return mix(lstsq(rows.T, np.ones(self.n), cond=1e-13, lapack_driver="gelsy")[0][None], results)
