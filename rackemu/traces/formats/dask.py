"""Dask's task stream: `get_task_stream().data`, saved as JSON."""

from collections.abc import Sequence
from typing import Any

import msgspec
import polars as pl

from rackemu.traces.hints import Hints
from rackemu.traces.json_stream import has_keys, json_records
from rackemu.traces.model import Trace
from rackemu.traces.parts import Part

_ROW = {"key": pl.String, "host": pl.String, "status": pl.String, "start_s": pl.Float64, "end_s": pl.Float64}
# As Dask's dashboard has it: the words of a key before its number or token.
_PREFIX = r"""^[('"]*([^-,'"]*(?:-[A-Za-z]+\b)*)"""
_TOKEN = r"-[a-f]{8}\b.*|-[a-f]{32}$"


class _Step(msgspec.Struct, gc=False):
    action: str
    start: float
    stop: float


class _Task(msgspec.Struct, gc=False):
    key: Any = ""
    worker: str | None = None
    status: str | None = None
    startstops: list[_Step] = []


def recognises(head: str) -> bool:
    return has_keys(head, "startstops", "action")


def read(parts: Sequence[Part], hints: Hints) -> Trace:
    trace, rows = Trace("dask", group_noun="task name"), []
    for part in parts:
        for task in json_records(part, _Task, "a Dask task stream"):
            step = None
            for one in task.startstops:
                step = one if one.action == "compute" else step
            if step is None or step.stop < step.start:
                trace.not_counted["not_computed"] += 1
                continue
            key = task.key[0] if isinstance(task.key, list) and task.key else task.key
            rows.append((str(key), task.worker, task.status or "error", step.start, step.stop))
    trace.add(
        pl.DataFrame(rows, _ROW, orient="row").with_columns(
            outcome=pl.when(pl.col("status") == "OK").then(pl.lit("ok")).otherwise(pl.lit("failed")),
            duration_s=(pl.col("end_s") - pl.col("start_s")).round(6),
            group=pl.col("key").str.extract(_PREFIX).str.replace(_TOKEN, ""),
        )
    )
    return trace
