"""What every kind of table file is turned into: a header's roles, and batches of cells."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import polars as pl

from rackemu.traces.hints import Hints
from rackemu.traces.tables.header import Header, find_header, no_header

BATCH_ROWS = 500_000


@dataclass(frozen=True)
class Grid:
    header: Header
    batches: Iterator[pl.DataFrame]
    """The cells of the header's columns and of the first, named by position."""
    first_row: int = 1
    separator: str = ","
    title_unit: str | None = None
    """The unit of time that a title above the header gives."""

    def read_ahead(self) -> Iterator[pl.DataFrame]:
        """The batches, with the next one parsed on another core while the caller works on this one."""
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(next, self.batches, None)
            while (batch := coming.result()) is not None:
                coming = reader.submit(next, self.batches, None)
                yield batch


def header_of(titles: Sequence[str], hints: Hints) -> Header:
    if header := find_header(titles, hints):
        return header
    raise no_header(titles, hints)
