"""MatDot (Dutta et al.) in a real trigonometric form, which stays accurate where powers of x do not.

The inner dimension is cut into p parts. The worker at angle θ weights part j of both operands by
cas((j - (p - 1)/2) θ), where cas = cos + sin. As cas(aθ) cas(bθ) = cos((a - b)θ) + sin((a + b)θ), its
result is a trigonometric polynomial of degree p - 1 whose constant term is the answer. 2p - 1 results fix it.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial

import numpy as np

from rackemu.arrays import Floats, Ints
from rackemu.codes.blocks import mix
from rackemu.codes.decoder import Recipe, mixing_cost

DECODABLE_NORM = 1e4
"""The decoding weights' norm multiplies the results' rounding. Past this it waits for more results."""
_SAFE_NORM = 1e3
"""Up to this, the answer also passes the result check."""
_SETS_TRIED = 100


class MatDotCode:
    def __init__(self, n: int, parts: int) -> None:
        self.n, self.parts, self.k = n, parts, 2 * parts - 1

    @cached_property
    def points(self) -> Ints:
        """Each worker's angle, in n-ths of a turn. They are shuffled, so a lost rack takes no run of them."""
        return np.random.default_rng(self.n).permutation(self.n)

    @cached_property
    def weights(self) -> Floats:
        """[worker, part]"""
        return self._cas(self.points, 2 * np.arange(self.parts) - (self.parts - 1))

    def encode(self, data: Floats) -> Floats:
        return mix(self.weights, data)

    def decoding_weights(self, workers: Ints) -> Floats:
        """The smallest that sum these workers' results to the constant term."""
        q, triangle = np.linalg.qr(self._basis[workers])
        weights: Floats = q[:, -1] / triangle[-1, -1]
        return weights

    def has_weights_within(self, norm: float, workers: Ints) -> bool:
        triangle = np.asarray(np.linalg.qr(self._basis[workers], mode="r"))
        return bool(norm * abs(triangle[-1, -1]) >= 1)

    def is_safe_with_any(self, count: int) -> bool:
        """Whether any results, this many, pass the check. The worst are those at adjacent angles."""
        return count >= self.k and self.has_weights_within(_SAFE_NORM, np.argsort(self.points)[:count])

    @cached_property
    def never_waits(self) -> bool:
        return self.is_safe_with_any(self.k)

    def decoder(self) -> "MatDotDecoder":
        return MatDotDecoder(self)

    def recipe(self, arrived: Sequence[int], entries: int) -> Recipe:
        reads = np.array(arrived)
        cost = mixing_cost(f"MatDot decode ({self.n},{self.k})x{entries}", 1, len(reads), entries)
        cost = cost._replace(flops=cost.flops + 2.0 * len(reads) * self.k**2)
        return Recipe(reads, np.array([len(reads)]), cost, partial(self._solve, reads))

    def _solve(self, workers: Ints, results: Floats) -> Floats:
        return mix(self.decoding_weights(workers)[None], results)

    @cached_property
    def _basis(self) -> Floats:
        """[worker, frequency]. With the constant last, a QR's last column is all that no other explains."""
        frequencies = np.arange(1, self.parts)
        return self._cas(self.points, 2 * np.concatenate([frequencies, -frequencies, [0]]))

    def _cas(self, points: Ints, half_frequencies: Ints) -> Floats:
        # Whole turns are dropped while the angle is still a whole number, which saves it a digit or two.
        angles = np.pi / self.n * ((np.outer(points, half_frequencies) + self.n) % (2 * self.n) - self.n)
        values: Floats = np.cos(angles) + np.sin(angles)
        return values


class MatDotDecoder:
    """Takes k results, and more while their angles leave so wide a gap that decoding would lose digits."""

    def __init__(self, code: MatDotCode) -> None:
        self._code, self._arrived = code, list[int]()

    def add(self, index: int) -> bool:
        self._arrived.append(index)
        code = self._code
        if len(self._arrived) < code.k:
            return False
        return code.never_waits or code.has_weights_within(DECODABLE_NORM, np.array(self._arrived))

    def recipe(self, arrived: Sequence[int], entries: int) -> Recipe:
        return self._code.recipe(arrived, entries)

    def lacks(self) -> int:
        return max(self._code.k - len(self._arrived), 1)


@lru_cache(maxsize=1024)
def seldom_waits(n: int, parts: int) -> bool:
    """Whether every one of many random sets of k results would pass the check."""
    code, random = MatDotCode(n, parts), np.random.default_rng(0)
    sets = (random.choice(n, code.k, replace=False) for _ in range(_SETS_TRIED))
    return code.never_waits or all(code.has_weights_within(_SAFE_NORM, workers) for workers in sets)
