"""The fields of Spark's events that are read."""

from typing import Any

import msgspec


def _spaced(name: str) -> str:
    return name.replace("_", " ").title().replace(" Id", " ID").replace("Jvm Gc", "JVM GC")


class _Fields(msgspec.Struct, rename=_spaced, gc=False):
    """Only the fields named below are decoded; the rest of a line is skipped at scanning speed."""


class TaskInfo(_Fields):
    task_id: int
    launch_time: int
    finish_time: int = 0
    host: str | None = None
    executor_id: str | None = None
    index: int | None = None
    partition_id: int = -1


class _Reason(_Fields):
    reason: str


class _Reads(_Fields):
    bytes_read: float = 0
    remote_bytes_read: float = 0
    local_bytes_read: float = 0
    records_read: float = 0
    total_records_read: float = 0


class Metrics(_Fields):
    input_metrics: _Reads | None = None
    shuffle_read_metrics: _Reads | None = None
    executor_run_time: float | None = None
    executor_deserialize_time: float | None = None
    jvm_gc_time: float | None = None


class _StageInfo(_Fields):
    stage_id: int
    stage_name: str = ""
    completion_time: int | None = None


class _ExecutorInfo(_Fields):
    host: str | None = None
    total_cores: int = 0


class Event(_Fields):
    event: str
    stage_id: int | None = None
    stage_attempt_id: int = 0
    task_info: TaskInfo | None = None
    task_end_reason: _Reason | None = None
    task_metrics: Metrics | None = None
    stage_info: _StageInfo | None = None
    executor_id: Any = None
    executor_info: _ExecutorInfo | None = None
    app_id: Any = None
    app_attempt_id: Any = None
    spark_properties: Any = None
    spark_version: Any = None
    timestamp: Any = None
