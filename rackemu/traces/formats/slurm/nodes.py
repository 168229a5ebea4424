"""Slurm's compressed node lists."""

import math
import re
from itertools import product

import polars as pl

from rackemu import limits
from rackemu.errors import InputError
from rackemu.traces.model import quoted

_Numbers = list[tuple[range, int]]
"""What one bracket holds: runs of numbers, each with its width in digits."""


def node_table(lists: pl.Series) -> pl.DataFrame:
    """A row (host, node) for each node of each distinct list."""
    distinct = lists.unique(maintain_order=True).drop_nulls()
    if sum(map(_count, distinct)) > limits.TRACE_NODES:
        raise InputError(f"its node lists are over the limit of {limits.TRACE_NODES:,} nodes in all")
    pairs = [(hosts, node) for hosts in distinct for node in expand_nodes(hosts)]
    return pl.DataFrame(pairs, {"host": pl.Categorical, "node": pl.Categorical}, orient="row")


def expand_nodes(hosts: str) -> list[str]:
    """`a[01-03,07],b1` is a01, a02, a03, a07 and b1. A name may have several brackets."""
    return ["".join(pieces) for name in _names(hosts) for pieces in product(*map(_spellings, name))]


def _count(hosts: str) -> int:
    count = sum(math.prod(map(_choices, name)) for name in _names(hosts))
    if count > limits.WORKERS:
        raise InputError(f"the node list {quoted([hosts])} names too many nodes")
    return count


def _names(hosts: str) -> list[list[str | _Numbers]]:
    """Each as its pieces, in and out of brackets."""
    names = (re.split(r"\[(.*?)\]", name) for name in re.findall(r"(?:[^,\[]|\[[^\[\]]*\])+", hosts))
    return [
        [(_numbers(piece) or piece) if at % 2 else piece for at, piece in enumerate(name)] for name in names
    ]


def _numbers(bracket: str) -> _Numbers:
    found = re.findall(r"(\d{1,9})(?:-(\d{1,9}))?", bracket)
    return [(run, len(low)) for low, high in found if (run := range(int(low), int(high or low) + 1))]


def _choices(piece: str | _Numbers) -> int:
    return 1 if isinstance(piece, str) else sum(len(run) for run, _ in piece)


def _spellings(piece: str | _Numbers) -> list[str]:
    if isinstance(piece, str):
        return [piece]
    return [f"{number:0{width}}" for run, width in piece for number in run]
