"""Laying a product code's grid onto racks."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np

from rackemu.arrays import Ints
from rackemu.cluster import Cluster
from rackemu.codes.peeling import each_group_peels, lines_of
from rackemu.codes.product import ProductCode
from rackemu.schemes.placement import spread
from rackemu.schemes.tiling import bands, uplink_load

_MOST_PEELED_LOSSES = 20_000


def place_grid(
    cluster: Cluster, code: ProductCode, b_chunks: int, chunk_bytes: Sequence[float], safe: bool
) -> tuple[Ints, bool]:
    """The worker of each cell, and whether the grid survives the loss of any one rack."""
    workers = spread(cluster, code.cells)
    racks, cells = cluster.rack_of[workers], np.arange(code.cells)

    def rack_of_cell(order: Ints) -> Ints:
        rack = np.empty_like(racks)
        rack[order] = racks
        return rack

    def survives(order: Ints) -> bool:
        return each_group_peels(code.n, code.parities, rack_of_cell(order))

    # Narrow bands survive a lost rack; square ones send fewer chunks across uplinks.
    # Diagonals put the fewest cells of a line in one rack.
    columns = b_chunks if b_chunks > 1 else code.n[-1]
    orders = [*bands((code.cells // columns, columns), racks, chunk_bytes, also=(*code.parities, *code.n))]
    diagonal = np.sum(np.unravel_index(cells, code.n), axis=0)
    orders += [np.argsort(diagonal % modulus, kind="stable") for modulus in {cluster.racks, max(code.n)}]
    orders.sort(key=partial(uplink_load, b_chunks, racks, chunk_bytes))
    survivor = next(filter(survives, orders if safe else orders[:1]), None)
    cells[orders[0] if survivor is None else survivor] = workers
    return cells, survivor is not None


def survives_any(code: ProductCode, racks: Ints, lost: int) -> bool:
    """Whether the grid peels whichever racks, this many, are lost. `racks` has each cell's."""
    racks = np.unique(racks, return_inverse=True)[1]
    count, lines = int(racks.max()) + 1, lines_of(code.n)
    if count <= lost or not each_group_peels(code.n, code.parities, racks):
        return False
    if lost == 1 or any(
        all(np.sort(np.bincount(racks[line]))[-lost:].sum() <= parities for line in along)
        for along, parities in zip(lines.by_axis, code.parities)
    ):
        return True
    if math.comb(count, lost) > _MOST_PEELED_LOSSES:
        return False  # not proven
    crossing = [lines.crossing[:, racks == rack] for rack in range(count)]
    return all(_peels(np.hstack(gone), code.parities) for gone in combinations(crossing, lost))


def _peels(crossing: Ints, parities: Sequence[int]) -> bool:
    """`crossing` is [axis, missing cell]: the lines through the missing cells."""
    while before := crossing.shape[1]:
        for axis, most in enumerate(parities):
            crossing = crossing[:, np.bincount(crossing[axis])[crossing[axis]] > most]
        if crossing.shape[1] == before:
            return False
    return True
