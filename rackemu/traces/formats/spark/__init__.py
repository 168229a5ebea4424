"""Spark event logs: one JSON event a line, in one file or rolled over several."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import msgspec
import polars as pl

from rackemu.errors import InputError
from rackemu.traces.formats.spark.events import Event, Metrics
from rackemu.traces.formats.spark.partitions import partition_of
from rackemu.traces.formats.spark.settings import speculation_rule
from rackemu.traces.hints import Hints
from rackemu.traces.model import SUCCEEDED, Executor, Trace, first_reason, quoted
from rackemu.traces.parts import Part

# A commit is denied to the loser of a race. Any other reason is a failure.
_OUTCOMES = {"Success": "ok", "TaskKilled": "killed", "TaskCommitDenied": "killed", "": "unfinished"}
_ROW = {
    "attempt": pl.Int64,
    "task": pl.Int64,
    "group": pl.Int64,
    "status": pl.Categorical,  # empty for a start
    "launch_ms": pl.Int64,
    "finish_ms": pl.Int64,
    "host": pl.Categorical,
    "executor": pl.Categorical,
    "size": pl.Float64,
    "records": pl.Float64,
    "run_ms": pl.Float64,
    "deserialize_ms": pl.Float64,
    "gc_ms": pl.Float64,
}
_NO_METRICS = (None,) * 5


def recognises(head: str) -> bool:
    # Spark's own events have short names, and any other has the full name of its class.
    return bool(
        re.search(r'(?m)^\s?\{.*"Event" ?: ?"(SparkListener|DBCEventLogging|(org|com|io)\.\w+\.)', head)
    )


def read(parts: Sequence[Part], hints: Hints) -> Trace:
    _check_none_missing(parts)
    log = _Log()
    batches = [log.ends_in(block) for part in parts for block in part.blocks()]
    trace = log.trace
    trace.slots = {executor: max(1, cores // log.cores_per_task) for executor, cores in log.cores.items()}
    trace.speculation = speculation_rule(log.properties, log.version)
    if len(log.application_s) == 2:
        trace.application_s = log.application_s[1] - log.application_s[0]
    trace.add(_attempts(pl.concat([*batches, _frame(list(log.running.values()))]), log.stage_ends_ms))
    if any(part.name.endswith(".compact") for part in parts):
        trace.notes.append("The log was compacted, which drops the jobs that had finished by then.")
    return trace


def _check_none_missing(parts: Sequence[Part]) -> None:
    """Tasks that ended in a missing file of a rolled log would seem to run on."""
    for pattern, texts, name in (
        (r"\bevents_(\d{1,9})_", (part.name for part in parts), "events_{}_*"),
        (r'"Rollover Number" ?: ?(\d{1,9})', (part.head[:2000] for part in parts), "the file of rollover {}"),
    ):
        numbers = {int(found[1]) for text in texts if (found := re.search(pattern, text))}
        for number, following in pairwise(sorted(numbers)):
            if following > number + 1:
                missing = name.format(number + 1)
                raise InputError(f"{missing} is missing or empty; give files that follow one another")


class _Log:
    """What the events have said so far."""

    def __init__(self) -> None:
        self.trace = Trace("spark", group_noun="stage")
        self.stage_ends_ms: dict[int, list[int]] = defaultdict(list)
        self.running: dict[int, tuple[object, ...]] = {}
        self.cores: dict[str, int] = {}
        self.cores_per_task = 1
        self.application_s: list[float] = []
        self.properties: dict[str, Any] = {}
        self.version = ""
        self._applications: dict[str, None] = {}
        self._decoder = msgspec.json.Decoder(Event, strict=False)

    def ends_in(self, block: str) -> pl.DataFrame:
        rows = []
        for event in self._events(block):
            task = event.task_info
            if task and event.event in ("SparkListenerTaskStart", "SparkListenerTaskEnd"):
                status = event.task_end_reason.reason if event.task_end_reason else ""
                partition = partition_of(task.partition_id, task.index, event.stage_attempt_id)
                names = task.task_id, partition, event.stage_id
                times, place = (task.launch_time, task.finish_time), (task.host, task.executor_id)
                row = (*names, status, *times, *place, *_measures(event.task_metrics))
                if status:
                    rows.append(row)
                    self.running.pop(task.task_id, None)
                else:
                    self.running[task.task_id] = row
            else:
                self._note(event)
        return _frame(rows)

    def _events(self, block: str) -> Iterator[Event]:
        for line in block.split("\n"):
            try:
                yield self._decoder.decode(line)
            except (msgspec.DecodeError, RecursionError):
                self.trace.skipped["unreadable_line"] += bool(line.strip())

    def _note(self, event: Event) -> None:
        if isinstance(event.timestamp, int):
            self._note_time(event, event.timestamp / 1000)
        if stage := event.stage_info:
            self.trace.titles[str(stage.stage_id)] = stage.stage_name
            if stage.completion_time:
                self.stage_ends_ms[stage.stage_id].append(stage.completion_time)
        elif event.executor_info and event.executor_info.total_cores > 0:
            self.cores[str(event.executor_id)] = event.executor_info.total_cores
        elif isinstance(event.spark_properties, dict):
            self.properties = event.spark_properties
            cpus = re.fullmatch(r"[1-9][0-9]{0,3}", str(event.spark_properties.get("spark.task.cpus")))
            self.cores_per_task = int(cpus[0]) if cpus else 1
        elif event.spark_version:
            self.version = str(event.spark_version)
        elif event.event == "SparkListenerApplicationStart":
            attempt = f" attempt {event.app_attempt_id}" if event.app_attempt_id else ""
            self._applications[f"{event.app_id}{attempt}"] = None
            if len(self._applications) > 1:
                raise InputError(
                    f"it holds several applications, such as {quoted(self._applications)},"
                    " whose stages are unrelated; name the log of one"
                )

    def _note_time(self, event: Event, time_s: float) -> None:
        executors, name = self.trace.executors, str(event.executor_id)
        if event.executor_info:
            executors[name] = Executor(event.executor_info.host, time_s)
        elif event.event == "SparkListenerExecutorRemoved" and name in executors:
            executors[name] = executors[name]._replace(removed_s=time_s)
        elif event.event in ("SparkListenerApplicationStart", "SparkListenerApplicationEnd"):
            self.application_s.append(time_s)


def _frame(rows: Sequence[tuple[object, ...]]) -> pl.DataFrame:
    return pl.DataFrame(rows, _ROW, orient="row", strict=False)


def _measures(metrics: Metrics | None) -> tuple[float | None, ...]:
    if not metrics:
        return _NO_METRICS
    size = records = 0.0
    for reads in (metrics.input_metrics, metrics.shuffle_read_metrics):
        if reads:
            size += reads.bytes_read + reads.remote_bytes_read + reads.local_bytes_read
            records += reads.records_read + reads.total_records_read
    return size, records, metrics.executor_run_time, metrics.executor_deserialize_time, metrics.jvm_gc_time


def _attempts(events: pl.DataFrame, stage_ends_ms: dict[int, list[int]]) -> pl.DataFrame:
    launch, finish, status = pl.col("launch_ms"), pl.col("finish_ms"), pl.col("status")
    ends = events.filter(status != "")
    open_starts = events.filter(status == "").join(ends, on="attempt", how="anti", maintain_order="left")
    # Spark drops events under load, so a task with no end is known to run only until its stage next ends.
    log_end_ms = events.select(pl.max_horizontal(launch.max(), finish.max())).item()
    bounds_ms = [
        min((end_ms for end_ms in stage_ends_ms[stage] if end_ms >= (launch_ms or 0)), default=log_end_ms)
        for stage, launch_ms in open_starts.select("group", launch).iter_rows()
    ]
    open_starts = open_starts.with_columns(finish_ms=pl.Series(bounds_ms, dtype=pl.Int64, strict=False))
    resubmitted = status == "Resubmitted"
    rows = pl.concat([ends, open_starts]).with_columns(
        outcome=status.cast(pl.String).replace_strict(_OUTCOMES, default="failed")
    )
    return rows.with_columns(
        first_reason(
            resubmitted=resubmitted,
            repeated=~pl.when(~resubmitted).then("attempt").is_first_distinct(),
            no_duration=((launch <= 0) & (finish > 1e11)) | (finish < launch) | (finish - launch).is_null(),
        ),
        pl.col("group").cast(pl.String),
        start_s=launch / 1000,
        duration_s=(finish - launch) / 1000,
        size=pl.when(SUCCEEDED).then("size"),  # the others had read only a part
        records=pl.when(SUCCEEDED).then("records"),
        launch_s=(finish - launch - pl.col("run_ms")).clip(0) / 1000,
        deserialize_s=pl.col("deserialize_ms") / 1000,
        gc_s=pl.col("gc_ms") / 1000,
    )
