"""Systematic MDS codes with random real parities, which stay accurate where Vandermonde matrices do not."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from rackemu.arrays import Floats, Ints
from rackemu.codes.blocks import mix
from rackemu.codes.decoder import Recipe, mixing_cost


class AnyK(ABC):
    """A code that decodes from any k of its n results."""

    n: int
    k: int

    @abstractmethod
    def recipe(self, arrived: Sequence[int], entries: int) -> Recipe: ...

    def decoder(self) -> "Counter":
        return Counter(self)


class Counter:
    def __init__(self, code: AnyK) -> None:
        self._code, self._lacks = code, code.k

    def add(self, index: int) -> bool:
        self._lacks -= 1
        return self._lacks <= 0

    def recipe(self, arrived: Sequence[int], entries: int) -> Recipe:
        return self._code.recipe(arrived, entries)

    def lacks(self) -> int:
        return max(self._lacks, 0)


class MDS(AnyK):
    """Results 0 to k - 1 are the data, and the rest are weighted sums of it."""

    def __init__(self, n: int, k: int) -> None:
        self.n, self.k = n, k

    @cached_property
    def weights(self) -> Floats:
        return random_weights(self.n - self.k, self.k, seed=0)

    def encode(self, data: Floats) -> Floats:
        return mix(self.weights, data)

    def parity_rows(self, parities: Ints) -> Floats:
        return self.weights[parities]

    def recipe(self, arrived: Sequence[int], entries: int) -> Recipe:
        """Solves for the missing data only; by least squares when there are results to spare."""
        reads = np.sort(arrived)
        known = reads[: np.searchsorted(reads, self.k)]
        if len(known) == self.k:
            return Recipe(known, order=known)
        order = np.full(self.k, -1)
        order[known] = np.arange(len(known))
        missing, parities = np.flatnonzero(order < 0), reads[len(known) :] - self.k
        order[missing] = len(reads) + np.arange(len(missing))
        cost = mixing_cost(f"MDS decode ({self.n},{self.k})x{entries}", len(parities), self.k, entries)
        cost = cost._replace(flops=cost.flops + 2 / 3 * len(parities) * len(missing) ** 2)
        return Recipe(reads, order, cost, partial(self._solve, known, missing, parities))

    def _solve(self, known: Ints, missing: Ints, parities: Ints, results: Floats) -> Floats:
        rows, flat = self.parity_rows(parities), results.reshape(len(results), -1)
        system, of_known = rows.take(missing, axis=1), rows.take(known, axis=1)
        # For wide blocks it solves for each result's weight, and then makes one pass over the results.
        wide = flat.shape[1] > 4 * self.k
        if wide:
            rest = np.hstack([-of_known, np.eye(len(parities))])
        else:
            rest = flat[len(known) :] - of_known @ flat[: len(known)]
        if len(parities) > len(missing):
            q, system = np.linalg.qr(system)
            rest = q.T @ rest
        # LAPACK's triangular solves are slower than a product, once there are many right-hand sides.
        many = rest.shape[1] > 4 * len(missing)
        solved = np.linalg.inv(system) @ rest if many else np.linalg.solve(system, rest)
        return np.asarray(solved @ flat if wide else solved).reshape(len(missing), *results.shape[1:])


class KhatriRao(MDS):
    """For A^T B cut m by h: a parity worker multiplies its own sum of A's blocks by its own sum of B's."""

    def __init__(self, n: int, split: tuple[int, int]) -> None:
        super().__init__(n, split[0] * split[1])
        self.split = split

    @cached_property
    def sides(self) -> list[Floats]:
        return [random_weights(self.n - self.k, parts, seed) for seed, parts in enumerate(self.split)]

    def encode_side(self, side: int, data: Floats) -> Floats:
        return mix(self.sides[side], data)

    def parity_rows(self, parities: Ints) -> Floats:
        left, right = (weights[parities] for weights in self.sides)
        return (left[:, :, None] * right[:, None, :]).reshape(len(parities), self.k)


def random_weights(parities: int, k: int, seed: int) -> Floats:
    """Gaussian weights; but a lone parity is a plain sum, and parities of a lone block are copies."""
    if parities == 1 or k == 1:
        return np.ones((parities, k))
    return np.random.default_rng([seed, parities, k]).normal(0, k**-0.5, (parities, k))


class SparingCounter(Counter):
    """For a word that may have many more results than it needs, which would only make its solve longer."""

    def __init__(self, code: MDS) -> None:
        super().__init__(code)
        self._spares = 0

    def recipe(self, arrived: Sequence[int], entries: int) -> Recipe:
        self._spares += 2  # two gain a digit or more, and each failed check brings two more
        k = self._code.k
        data, parities = [index for index in arrived if index < k], [index for index in arrived if index >= k]
        return self._code.recipe(data + parities[: k - len(data) + self._spares], entries)
