"""Spans and trials as CSV."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from rackemu.runs.result import Result
from rackemu.timeline import Phase, Span, Status, Timeline
from rackemu.view.csvfile import write_csv
from rackemu.view.export.frames import table_of

_SPANS = ("scheme", "trial", "rack", *Span._fields, "moved")
_TASKS = ("group", "round", "worker", "rack", "duration_s", "status")
_OUTCOMES = {Status.DONE: "ok", Status.CANCELLED: "cancelled", Status.CRASHED: "failed"}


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


def write_tasks(path: Path, timelines: Sequence[Timeline]) -> None:
    """As a trace: each scheme is a group, and each trial a round."""

    def rows(timeline: Timeline) -> Iterator[list[object]]:
        rack_of = np.repeat(range(len(timeline.rack_sizes)), timeline.rack_sizes)
        spans = timeline.spans
        for task in spans[(spans["phase"] == Phase.COMPUTE) & (spans["node"] < timeline.workers)]:
            worker, duration_s = int(task["node"]), round(float(task["end_s"] - task["start_s"]), 9)
            place = [timeline.scheme, timeline.trial, f"worker {worker}", f"rack {rack_of[worker]}"]
            yield [*place, duration_s, _OUTCOMES[task["status"]]]

    write_csv(path, _TASKS, (row for timeline in timelines for row in rows(timeline)))
