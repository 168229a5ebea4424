"""The polynomial code in floating point, for thresholds at which that is accurate.

Worker w multiplies sum(A_i T_ih(x)) by sum(B_j T_j(x)) at its own point x. The T are Chebyshev's polynomials
and the points his too, which loses far fewer digits than powers of whole numbers.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from rackemu.arrays import Floats, Ints
from rackemu.codes.blocks import mix
from rackemu.codes.decoder import Recipe, mixing_cost
from rackemu.codes.mds import AnyK

_LARGEST_THRESHOLD = 200
"""Past this only a code with next to no parities is accurate, and finding that out takes long."""
_WORST_CONDITION = 1e5
"""Times the rounding of a float, this is a tenth of what the result check allows."""
_SETS_TRIED = 200


class ChebyshevCode(AnyK):
    def __init__(self, n: int, split: tuple[int, int]) -> None:
        self.n, self.k, self.split = n, split[0] * split[1], split

    @cached_property
    def weights(self) -> tuple[Floats, Floats]:
        """[worker, chunk], for A and for B. The points are shuffled, so a lost rack takes no run of them."""
        points = np.random.default_rng(self.n).permutation(chebpts1(self.n))
        basis, h = chebvander(points, self.k - 1), self.split[1]
        return basis[:, ::h], basis[:, :h]

    def encode(self, side: int, data: Floats) -> Floats:
        return mix(self.weights[side], data)

    def system(self, workers: Ints) -> Floats:
        """What each of their results is, in blocks of the answer."""
        left, right = (weights[workers] for weights in self.weights)
        return (left[:, :, None] * right[:, None, :]).reshape(len(workers), self.k)

    def recipe(self, arrived: Sequence[int], entries: int) -> Recipe:
        reads = np.array(arrived)
        cost = mixing_cost(f"interpolate {self.k}x{entries} by least squares", self.k, len(reads), entries)
        cost = cost._replace(flops=cost.flops + 2.0 * len(reads) * self.k**2)
        return Recipe(reads, len(reads) + np.arange(self.k), cost, partial(self._solve, reads))

    def _solve(self, workers: Ints, results: Floats) -> Floats:
        q, triangle = np.linalg.qr(self.system(workers))
        return mix(np.linalg.solve(triangle, q.T), results)


@lru_cache(maxsize=1024)
def is_accurate(n: int, split: tuple[int, int]) -> bool:
    """Whether every one of many random sets of k results would pass the check."""
    code, random = ChebyshevCode(n, split), np.random.default_rng(0)
    if code.k > _LARGEST_THRESHOLD or (code.k > 50 and n > 2 * code.k):
        return False
    sets = (random.choice(n, code.k, replace=False) for _ in range(_SETS_TRIED))
    return all(np.linalg.cond(code.system(workers)) <= _WORST_CONDITION for workers in sets)
