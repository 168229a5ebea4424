"""Hadoop's Rumen job traces, and the simpler ones of its Scheduler Load Simulator (SLS)."""

import re
from collections.abc import Iterator, Sequence
from itertools import repeat

import msgspec
import polars as pl

from rackemu.errors import InputError
from rackemu.traces.hints import Hints
from rackemu.traces.json_stream import is_json, json_objects
from rackemu.traces.model import Trace, first_reason
from rackemu.traces.parts import Part

_OUTCOMES = {"SUCCESS": "ok", "SUCCEEDED": "ok", "FAILED": "failed", "KILLED": "killed"}
_ROW = {
    "group": pl.String,
    "status": pl.String,
    "start_ms": pl.Float64,
    "finish_ms": pl.Float64,
    "rack": pl.String,
    "host": pl.String,
    "size": pl.Float64,
    "records": pl.Float64,
    "task": pl.Int64,
    "launch_s": pl.Float64,
}
_Row = tuple[object, ...]
_MOST_COPIES = 100_000
_NO_PLACE = ("", "UNKNOWN")
_UNKNOWN = (None,) * 4


class _Location(msgspec.Struct):
    layers: list[str] = []


class _Attempt(msgspec.Struct, rename="camel"):
    result: str | None = None
    start_time: float | None = None
    finish_time: float | None = None
    host_name: str | None = None
    location: _Location | None = None
    map_input_records: float = -1
    reduce_input_records: float = -1


class _Task(msgspec.Struct, rename="camel"):
    attempts: list[_Attempt] | None = None
    input_bytes: float | None = None


class _Container(msgspec.Struct, rename=lambda name: f"container.{name.replace('_', '.')}"):
    host: str | None = None
    start_ms: float | None = None
    end_ms: float | None = None
    duration_ms: float | None = None
    older_duration_ms: float | None = msgspec.field(default=None, name="duration.ms")
    type: str = "map"
    count: int = msgspec.field(default=1, name="count")


class _Job(msgspec.Struct, rename="camel"):
    job_id: str | int | None = msgspec.field(default=None, name="jobID")
    map_tasks: list[_Task] | None = None
    reduce_tasks: list[_Task] | None = None
    other_tasks: list[_Task] | None = None
    sls_id: str | int | None = msgspec.field(default=None, name="job.id")
    containers: list[_Container] | None = msgspec.field(default=None, name="job.tasks")
    children: list[object] | None = None


def recognises(head: str) -> bool:
    tasks_or_topology = r'"(mapTasks|job\.tasks)"\s*:\s*\[|"jobProperties"\s*:|"name"\s*:\s*"<root>"'
    return bool(is_json(head) and re.search(tasks_or_topology, head))


def read(parts: Sequence[Part], hints: Hints) -> Trace:
    trace, topologies = Trace("rumen"), 0
    rows: list[_Row] = []
    for number, found in enumerate(one for part in parts for one in json_objects(part)):
        try:
            job = msgspec.convert(found, _Job, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"job {number + 1} does not follow the Rumen format: {error}") from error
        topologies += job.children is not None
        trace.not_counted["setup_or_cleanup"] += sum(
            len(task.attempts or ()) for task in job.other_tasks or ()
        )
        if job.reduce_tasks:
            trace.titles[f"{job.job_id}/REDUCE"] = "times include the shuffle, and so the wait for maps"
            if maps_ms := _successes_ms(job.map_tasks):
                trace.input_ready_s[f"{job.job_id}/REDUCE"] = max(finish for _, finish in maps_ms) / 1000
        rows += (*_logged(job, number), *_simulated(job, number))
        if len(rows) > _MOST_COPIES:
            trace.add(_attempts(rows))
            rows = []
    if topologies and not rows and trace.attempts.is_empty():
        raise InputError("it is a Rumen topology, which holds no tasks; give the job trace that goes with it")
    trace.add(_attempts(rows))
    return trace


def _successes_ms(tasks: list[_Task] | None) -> list[tuple[float, float]]:
    """The start and finish of each."""
    attempts = (one for task in tasks or () for one in task.attempts or () if one.result == "SUCCESS")
    times_ms = ((one.start_time or 0, one.finish_time or 0) for one in attempts)
    return [(start_ms, finish_ms) for start_ms, finish_ms in times_ms if 0 < start_ms <= finish_ms]


def _logged(job: _Job, number: int) -> Iterator[_Row]:
    # Setup and cleanup tasks do no work, so the quickest shows what a launch costs.
    launch_s = min(
        ((finish - start) / 1000 for start, finish in _successes_ms(job.other_tasks)), default=None
    )
    for kind, tasks in (("MAP", job.map_tasks), ("REDUCE", job.reduce_tasks)):
        group = f"{number if job.job_id is None else job.job_id}/{kind}"
        for index, task in enumerate(tasks or ()):
            for attempt in task.attempts or ():
                rack, host = _place(attempt.host_name)
                if not rack and attempt.location and len(attempt.location.layers) > 1:
                    rack, host = _place("/".join(attempt.location.layers))
                yield (
                    group,
                    attempt.result,
                    attempt.start_time,
                    attempt.finish_time,
                    rack,
                    host,
                    task.input_bytes,
                    attempt.map_input_records if kind == "MAP" else attempt.reduce_input_records,
                    index,
                    launch_s,
                )


def _simulated(job: _Job, number: int) -> Iterator[_Row]:
    for task in job.containers or ():
        if task.count > _MOST_COPIES:
            raise InputError(f"a task's count is over the limit of {_MOST_COPIES:,}")
        start_ms, end_ms = task.start_ms, task.end_ms
        if (
            duration_ms := task.older_duration_ms if task.duration_ms is None else task.duration_ms
        ) is not None:
            start_ms = start_ms or 0.0
            end_ms = start_ms + duration_ms
        group = f"{number if job.sls_id is None else job.sls_id}/{task.type.upper()}"
        yield from repeat(
            (group, "SUCCESS", start_ms, end_ms, *_place(task.host), *_UNKNOWN), max(task.count, 0)
        )


def _place(name: str | None) -> tuple[str | None, str | None]:
    """From /rack/host, /site/rack/host or a bare host."""
    rack, _, host = (name or "").replace("\\", "").strip("/").rpartition("/")
    return (None if rack in _NO_PLACE else rack), (None if host in _NO_PLACE else host)


def _attempts(rows: list[_Row]) -> pl.DataFrame:
    start, finish, outcome = pl.col("start_ms"), pl.col("finish_ms"), pl.col("outcome")
    # -1 is unknown. So is 0, unless the clock counts from the start of the trace.
    started = (start > 0) | ((start == 0) & (pl.max_horizontal(start, finish).max().over("group") < 1e11))
    timed = (started & (finish >= start) & finish.is_finite()).fill_null(False)
    attempts = pl.DataFrame(rows, _ROW, orient="row").with_columns(
        outcome=pl.col("status").str.to_uppercase().replace_strict(_OUTCOMES, default="unfinished"),
        start_s=pl.when(started).then(start / 1000),
        size=pl.when(pl.col("size") >= 0).then("size"),
        records=pl.when(pl.col("status") == "SUCCESS", pl.col("records") >= 0).then("records"),
    )
    running = (outcome == "unfinished") & (start > 0).fill_null(False)
    last = pl.max_horizontal(start, finish).max().over("group")
    return attempts.with_columns(
        first_reason(no_duration=~timed & ~running & outcome.is_in(["ok", "unfinished"])),
        duration_s=pl.when(timed).then(finish - start).when(running).then(last - start).otherwise(0) / 1000,
    )
