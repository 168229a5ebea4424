"""A parameter for each scheme that suits given slowdowns, going by order statistics alone.

A task of a code with K data blocks takes its slowdown over K, in units of the whole job.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rackemu.arrays import Floats
from rackemu.theory.decodable import peeled

_NEVER = 1e12  # stands for a lost task, so that a mean ranks by completed trials first
_INNER_SHARES = np.linspace(0.3, 1, 36)
_MOST_PARITIES = 3


def schemes_for(slowdowns: Floats, rack_sizes: Sequence[int]) -> list[dict[str, Any]]:
    """`slowdowns` is [trial, worker]. A scheme that needs a larger cluster is left out."""
    slowdowns, workers = np.minimum(slowdowns, _NEVER), sum(rack_sizes)
    schemes: list[dict[str, Any]] = [{"kind": "uncoded"}]
    if workers >= 2:
        k = int(_by_threshold(slowdowns).mean(axis=0)[:-1].argmin()) + 1
        schemes += [
            {"kind": "speculative"},
            {"kind": "dynamic"},
            {"kind": "replication", "copies": 2},
            {"kind": "mds", "k": k},
            {"kind": "rateless"},
        ]
    if workers >= 4:
        schemes.append(min(_products(slowdowns), key=lambda pair: pair[0])[1])
    if 1 < len(rack_sizes) < workers:
        schemes.append(min(_hierarchies(slowdowns, rack_sizes), key=lambda pair: pair[0])[1])
    return schemes


def _by_threshold(times: Floats) -> Floats:
    """[trial, k - 1]: when a code that needs any k of these is done."""
    done: Floats = np.sort(times, axis=1) / np.arange(1, times.shape[1] + 1)
    return done


def _products(slowdowns: Floats) -> Iterator[tuple[float, dict[str, Any]]]:
    workers = slowdowns.shape[1]
    side = math.isqrt(workers)
    rows = max(range(side, max(side * 2 // 3, 1), -1), key=lambda rows: workers // rows * rows)
    n = [workers // rows, rows]
    for parities in range(1, min(rows, _MOST_PARITIES + 1)):
        k = [length - parities for length in n]
        done = peeled(slowdowns[:, : math.prod(n)], n, k)
        yield float(done.mean()) / math.prod(k), {"kind": "product", "n": n, "k": k}


def _hierarchies(slowdowns: Floats, rack_sizes: Sequence[int]) -> Iterator[tuple[float, dict[str, Any]]]:
    racks = [_by_threshold(rack) for rack in np.split(slowdowns, np.cumsum(rack_sizes)[:-1], axis=1)]
    choices = (tuple(max(1, round(share * size)) for size in rack_sizes) for share in _INNER_SHARES.tolist())
    for inner in dict.fromkeys(choices):
        means = _by_threshold(np.column_stack([rack[:, k - 1] for rack, k in zip(racks, inner)])).mean(axis=0)
        if inner == tuple(rack_sizes):  # with every rack needed too, it would be no code
            means = means[:-1]
        keys = {"inner": list(inner) if len(set(inner)) > 1 else inner[0], "outer": int(means.argmin()) + 1}
        yield float(means.min()), {"kind": "hierarchical", **keys}
