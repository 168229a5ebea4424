"""Parquet files. A damaged one can make polars panic or abort, so a child process decodes them."""

import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from tempfile import TemporaryFile
from typing import Any

import polars as pl

from rackemu import limits
from rackemu.errors import InputError
from rackemu.traces.hints import Hints
from rackemu.traces.parts import Part
from rackemu.traces.tables.grid import BATCH_ROWS, Grid, header_of


def parquet_grids(parts: Sequence[Part], hints: Hints) -> Iterator[Grid]:
    """A grid for each part. Its batches must be used up before the next grid is asked for."""
    replies = _replies(parts, hints)
    for header in replies:
        yield Grid(header, takewhile(lambda batch: batch is not None, replies))


def _replies(parts: Sequence[Part], hints: Hints) -> Iterator[Any]:
    """What `_decoded` yields or raises in the child."""
    with TemporaryFile() as request:
        for part in parts:
            with part.binary() as file:
                pickle.dump((file.read(), hints), request)
        request.seek(0)
        command = [sys.executable, "-P", "-m", __name__]
        child = subprocess.Popen(command, stdin=request, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    with child, suppress(EOFError, pickle.UnpicklingError):
        while child.stdout:
            if isinstance(reply := pickle.load(child.stdout), InputError):
                raise reply
            yield reply
    if child.returncode:
        raise InputError("the Parquet file cannot be read: it is damaged, or too large for the memory")


def _decoded(data: bytes, hints: Hints) -> Iterator[object]:
    """The header, the batches of cells and then None. Only numbers and times stay typed."""
    table = pl.scan_parquet(data)
    header = header_of(table.collect_schema().names(), hints)
    rows = table.select(pl.len()).collect().item()
    if rows > limits.TRACE_LINES:
        raise InputError(f"it is over the limit of {limits.TRACE_LINES:,} rows")
    yield header
    used = [pl.nth(position).alias(str(position)) for position in header.positions]
    typed = pl.selectors.numeric() | pl.selectors.datetime() | pl.selectors.duration()
    for start in range(0, rows, BATCH_ROWS):
        yield table.slice(start, BATCH_ROWS).select(used).with_columns((~typed).cast(pl.String)).collect()
    yield None


if __name__ == "__main__":
    try:
        while True:
            for decoded in _decoded(*pickle.load(sys.stdin.buffer)):
                pickle.dump(decoded, sys.stdout.buffer)
                sys.stdout.flush()
    except EOFError:
        pass
    except (InputError, pl.exceptions.PolarsError) as error:
        about = "" if isinstance(error, InputError) else "the Parquet file cannot be read: "
        pickle.dump(InputError(f"{about}{error}"), sys.stdout.buffer)
