"""The product code's search space: the grids to start from, and the moves between grids."""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations, product

from rackemu.schemes.space import Bounds, Table, once, stride, threshold_stride, thresholds

_MOST_AXES = 5
_SMALL_CLUSTER = 40


def grid(n: Sequence[int], k: Sequence[int]) -> Table:
    return {"n": once(n), "k": once(k), "d": len(n)}


def largest_grid(workers: int, d: int) -> list[int]:
    """Whose sides differ by at most one."""
    n = [int(workers ** (1 / d) + 1e-9)] * d
    for axis in range(d):
        if math.prod(n) // n[axis] * (n[axis] + 1) <= workers:
            n[axis] += 1
    return n


def first_grids(bounds: Bounds) -> Iterator[Table]:
    workers, racks, lost = bounds.workers, bounds.cluster.racks, bounds.lost_racks
    for d in range(2, _MOST_AXES + 1):
        n = largest_grid(workers, d)
        if min(n) < (3 if d > 3 else 2):
            break
        rates = (0.99, 0.93, 0.85, 0.7) if d == 2 else (0.99, 0.8)
        for rate in rates:
            yield grid(n, [thresholds(side, [rate])[0] for side in n])
        yield grid(n, [thresholds(side, [rates[-2]])[0] for side in n]) | {"decode": "workers"}
    shapes = [(racks, workers // racks)]
    if bounds.cluster.workers <= _SMALL_CLUSTER:
        shapes += [(side, workers // side) for side in range(2, math.isqrt(workers) + 1)]
    for rows, columns in shapes:
        for spare, rate in product((max(1, lost), lost), (1, 0.85)) if min(rows, columns) > 1 else ():
            k = rows - spare, columns if rate == 1 else thresholds(columns, [rate])[0]
            yield from (grid((rows, columns), k), grid((columns, rows), k[::-1]))


def rethresholded(n: Sequence[int], k: Sequence[int], signs: dict[int, int], scale: float) -> Table:
    """With k moved down or up along some axes."""
    return grid(
        n,
        [k[axis] + signs.get(axis, 0) * threshold_stride(n[axis], k[axis], scale) for axis in range(len(n))],
    )


def other_shapes(n: Sequence[int], k: Sequence[int], workers: int, scale: float) -> Iterator[Table]:
    d = len(n)

    def resized(sides: Sequence[int]) -> Table:
        """With the same parities."""
        return grid(sides, [max(1, side - a + b) for side, a, b in zip(sides, n, k)])

    groups: list[Sequence[int]] = [range(d), *([axis] for axis in range(d))]
    for axes, sign in product(groups, (1, -1)):
        sides = [
            max(2, side + sign * stride(side, scale / 2)) if a in axes else side for a, side in enumerate(n)
        ]
        yield resized(sides)
        if not scale:
            yield grid(sides, k)
    for grown, shrunk in permutations((0, d - 1)):
        sides = list(n)
        sides[grown] += stride(n[grown], scale)
        sides[shrunk] = max(2, workers // (math.prod(sides) // n[shrunk]))
        yield resized(sides)
        yield rethresholded(n, k, {grown: 1, shrunk: -1}, scale)
    yield grid(n[::-1], k[::-1])
