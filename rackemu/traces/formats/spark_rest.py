"""Spark's REST API: a stage's `taskList`, or stages with their `tasks`."""

import re
from collections.abc import Iterator, Sequence

import msgspec
import polars as pl

from rackemu.errors import InputError
from rackemu.traces.formats.spark.partitions import partition_of
from rackemu.traces.hints import Hints
from rackemu.traces.json_stream import has_keys, json_records
from rackemu.traces.model import SUCCEEDED, Trace, first_reason, quoted
from rackemu.traces.parts import Part

_OUTCOMES = {"SUCCESS": "ok", "FAILED": "failed", "KILLED": "killed"}
_OUTCOMES |= dict.fromkeys(["RUNNING", "GET RESULT", "UNKNOWN"], "unfinished")
_PAGE = 20
"""The tasks that `taskList` gives unless it is asked for more."""
_ROW = {
    "group": pl.String,
    "file": pl.String,
    "attempt": pl.Int64,
    "task": pl.Int64,
    "status": pl.String,
    "launch": pl.String,
    "duration_ms": pl.Float64,
    "host": pl.String,
    "executor": pl.String,
    "size": pl.Float64,
    "records": pl.Float64,
    "run_ms": pl.Float64,
    "deserialize_ms": pl.Float64,
    "gc_ms": pl.Float64,
}


class _Fields(msgspec.Struct, rename="camel", gc=False, frozen=True):
    pass


class _Reads(_Fields, frozen=True):
    bytes_read: float = 0
    remote_bytes_read: float = 0
    local_bytes_read: float = 0
    records_read: float = 0


class _Metrics(_Fields, frozen=True):
    input_metrics: _Reads = _Reads()
    shuffle_read_metrics: _Reads = _Reads()
    executor_run_time: float | None = None
    executor_deserialize_time: float | None = None
    jvm_gc_time: float | None = None


class _Item(_Fields, frozen=True):
    """A task or a stage."""

    status: str | None = None
    task_id: int | None = None
    index: int = 0
    partition_id: int = -1
    launch_time: str | None = None
    duration: float | None = None
    host: str | None = None
    executor_id: str | None = None
    error_message: str | None = None
    task_metrics: _Metrics | None = None
    stage_id: int | None = None
    attempt_id: int = 0
    name: str = ""
    num_complete_tasks: int = 0
    tasks: "dict[str, _Item] | None" = None


def recognises(head: str) -> bool:
    # Other programs use the same names, but not Spark's way of writing a date.
    has_tasks = has_keys(head, "taskId", "executorId") and re.search(r'"launchTime"\s*:\s*"[^"]*\dGMT"', head)
    return bool(has_tasks) or has_keys(head, "stageId", "attemptId", "numTasks|numCompleteTasks")


def read(parts: Sequence[Part], hints: Hints) -> Trace:
    trace, rows = Trace("spark-rest", group_noun="stage"), list[tuple[object, ...]]()
    for part in parts:
        items = json_records(part, _Item, "Spark's REST API")
        loose = _Item(tasks={str(at): item for at, item in enumerate(items) if item.stage_id is None})
        if len(loose.tasks or ()) == _PAGE:
            trace.notes.append(f"{part.name} may be only a first page; ask for taskList?length=1000000.")
        for stage in [loose, *(item for item in items if item.stage_id is not None)]:
            rows += _rows(stage, part.name)
            if stage.tasks and stage.name:
                trace.titles[str(stage.stage_id)] = stage.name
            trace.not_counted["not_listed"] += max(stage.num_complete_tasks - len(stage.tasks or ()), 0)
    if not rows:
        raise InputError(
            "it lists Spark's stages without their tasks; ask the REST API for stages?details=true"
        )
    trace.add(_attempts(pl.DataFrame(rows, _ROW, orient="row", strict=False)))
    trace.bound_unfinished()
    return trace


def _rows(stage: _Item, file: str) -> Iterator[tuple[object, ...]]:
    group, no_metrics = None if stage.stage_id is None else str(stage.stage_id), _Metrics()
    for task in (stage.tasks or {}).values():
        metrics = task.task_metrics or no_metrics
        read, shuffled = metrics.input_metrics, metrics.shuffle_read_metrics
        yield (
            group,
            file,
            task.task_id,
            partition_of(task.partition_id, task.index, stage.attempt_id),
            # Before Spark 2.1 a task had no status, and no duration.
            task.status
            or ("FAILED" if task.error_message else "SUCCESS" if task.task_metrics else "RUNNING"),
            task.launch_time,
            metrics.executor_run_time if task.duration is None else task.duration,
            task.host,
            task.executor_id,
            read.bytes_read + shuffled.remote_bytes_read + shuffled.local_bytes_read,
            read.records_read + shuffled.records_read,
            metrics.executor_run_time,
            metrics.executor_deserialize_time,
            metrics.jvm_gc_time,
        )


def _attempts(rows: pl.DataFrame) -> pl.DataFrame:
    launch_ms = pl.col("launch").str.to_datetime("%Y-%m-%dT%H:%M:%S%.3fGMT", strict=False).dt.epoch("ms")
    duration_ms, outcome = pl.col("duration_ms"), pl.col("outcome")
    if unknown := set(rows["status"].unique()) - _OUTCOMES.keys():
        raise InputError(f"a task has the status {quoted(sorted(unknown))}, which Spark does not give")
    successes = rows.filter(status="SUCCESS").unique(
        ["attempt", "launch", "duration_ms"], maintain_order=True
    )
    if len(clashes := successes.drop_nulls("attempt").filter(pl.col("attempt").is_duplicated())):
        files = clashes.filter(attempt=clashes["attempt"][0])["file"].unique(maintain_order=True)
        raise InputError(
            f"task {clashes['attempt'][0]} has two different times, in {quoted(files)}, so the tasks are of"
            " several applications; name the files of one"
        )
    rows = rows.with_columns(
        outcome=pl.col("status").replace_strict(_OUTCOMES),
        start_s=launch_ms / 1000,
        is_repeated=~pl.col("attempt").is_first_distinct(),
    )
    # Task lists name no stage. Pages of one have each partition's success once, and other stages repeat it.
    listed = rows.filter(pl.col("group").is_null(), SUCCEEDED, ~pl.col("is_repeated"))
    are_apart = listed.select("task", "file").n_unique() > listed["task"].n_unique()
    return rows.with_columns(
        first_reason(
            repeated=pl.col("is_repeated"),
            no_duration=(duration_ms < 0)
            | (duration_ms.is_null() & (SUCCEEDED | pl.col("start_s").is_null())),
        ),
        group=pl.coalesce("group", "file") if are_apart else "group",
        duration_s=pl.when(outcome == "unfinished").then(duration_ms).otherwise(duration_ms.fill_null(0))
        / 1000,
        size=pl.when(SUCCEEDED).then("size"),
        records=pl.when(SUCCEEDED).then("records"),
        launch_s=(duration_ms - pl.col("run_ms")).clip(0) / 1000,
        deserialize_s=pl.col("deserialize_ms") / 1000,
        gc_s=pl.col("gc_ms") / 1000,
    )
