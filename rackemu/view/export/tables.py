"""Spans and trials as CSV."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from rackemu.runs.result import Result
from rackemu.timeline import Span, Timeline
from rackemu.view.csvfile import write_csv
from rackemu.view.export.frames import table_of

_SPANS = ("scheme", "trial", "rack", *Span._fields, "moved")


def write_spans(path: Path, timelines: Sequence[Timeline]) -> None:
    def rows(timeline: Timeline) -> Iterator[list[object]]:
        racks = range(len(timeline.rack_sizes))
        rack_of = [*np.repeat(racks, timeline.rack_sizes).tolist(), *racks, None]
        moved = set(timeline.moved.tolist())
        for index, node in enumerate(timeline.spans["node"].tolist()):
            yield [timeline.scheme, timeline.trial, rack_of[node], *timeline.span(index), index in moved]

    write_csv(path, _SPANS, (row for timeline in timelines for row in rows(timeline)))


def write_trials(path: Path, result: Result) -> None:
    table = table_of(result.schemes, "trials")
    write_csv(path, list(table.columns), table.rows)
