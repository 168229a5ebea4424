"""When a code can first be decoded, for many draws of its results' times at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rackemu.arrays import Floats, Ints

_FEW_PARITIES = 8  # up to here, keeping a line's largest values beats sorting it


def kth(times: Floats, k: int) -> Floats:
    """Along the last axis."""
    return np.partition(times, k - 1)[..., k - 1]


def peeled(times: Floats, n: Sequence[int], k: Sequence[int]) -> Floats:
    """`times` is [draw, cell] of a product code's grid."""
    draws, order = np.arange(len(times)), np.argsort(times)
    places = np.empty(times.shape[::-1], np.min_scalar_type(times.shape[1]))
    places[order, draws[:, None]] = np.arange(1, times.shape[1] + 1)
    last: Floats = times[draws, order[draws, results_to_peel(places, n, k) - 1]]
    return last


def results_to_peel(known_at: NDArray[Any], n: Sequence[int], k: Sequence[int]) -> Ints:
    """The count at which each column's grid fills, given each cell's place in the order of arrival.

    A cell is known no later than the k-th cell of any line through it. Applying that until nothing moves
    peels at every count at once, and it can stop when the cells that are known last hold each other up.
    """
    running = np.arange(known_at.shape[1])
    needed, stuck = np.zeros_like(running), np.zeros_like(running)
    while len(running):
        grid = known_at.reshape(*n, -1)
        for axis, data in enumerate(k):
            lines = np.moveaxis(grid, axis, 0)
            np.minimum(lines, _kth_along_lines(lines, data), out=lines)
        last = known_at.max(axis=0)
        held = (known_at == last).sum(axis=0, dtype=known_at.dtype)
        settled = (last == needed[running]) & (held == stuck[running])
        needed[running], stuck[running] = last, held
        if settled.mean() >= 0.25:  # dropping trials costs a copy
            running, known_at = running[~settled], known_at.compress(~settled, axis=1)
    return needed


def _kth_along_lines(lines: NDArray[Any], k: int) -> Any:
    parities = len(lines) - k
    if parities > _FEW_PARITIES:
        # numpy sorts 32-bit numbers with vector instructions on more processors than 16-bit ones.
        return np.sort(lines.astype(np.int32), axis=0)[k - 1].astype(lines.dtype)
    largest = np.zeros((parities + 1, *lines.shape[1:]), lines.dtype)
    for cells in lines:
        np.maximum(largest[1:], np.minimum(largest[:-1], cells), out=largest[1:])
        np.maximum(largest[0], cells, out=largest[0])
    return largest[-1]
