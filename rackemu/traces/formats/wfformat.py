"""WfFormat, the JSON of WfCommons: version 1.5 and later, and the earlier ones with one list of tasks."""

from collections.abc import Sequence

import msgspec
import polars as pl

from rackemu.errors import InputError
from rackemu.traces.hints import Hints
from rackemu.traces.json_stream import has_keys, json_records
from rackemu.traces.model import Trace, first_reason
from rackemu.traces.parts import Part

_ROW = {
    "category": pl.String,
    "name": pl.String,
    "program": pl.String,
    "start": pl.String,
    "duration_s": pl.Float64,
    "host": pl.String,
    "size": pl.Float64,
}
_NUMBER = r"(?i)(__.*__id|([_-]+|^)(id)?)\d+$"
"""What sets a task's name apart from its group's. Nextflow puts a tag before the number."""


class _Fields(msgspec.Struct, rename="camel", gc=False):
    pass


class _Command(_Fields):
    program: str | None = None


class _Task(_Fields):
    id: str = ""
    name: str = ""
    category: str | None = None
    type: str = "compute"
    runtime_in_seconds: float | None = None
    runtime: float | None = None
    executed_at: str | None = None
    command: _Command | None = None
    machines: list[str] = []
    machine: str | None = None
    read_bytes: float | None = None


class _Workflow(_Fields):
    specification: "_Workflow | None" = None
    execution: "_Workflow | None" = None
    tasks: list[_Task] = []
    jobs: list[_Task] = []


class _Instance(_Fields):
    workflow: _Workflow


def recognises(head: str) -> bool:
    return has_keys(head, "schemaVersion|specification", "workflow")


def read(parts: Sequence[Part], hints: Hints) -> Trace:
    trace, rows = Trace("wfformat", group_noun="task name"), []
    for instance in (one for part in parts for one in json_records(part, _Instance, "WfFormat")):
        workflow = instance.workflow.execution or instance.workflow
        specified = {
            task.id: task.name for task in (instance.workflow.specification or workflow).tasks if task.id
        }
        for task in workflow.tasks or workflow.jobs:
            if task.type != "compute":
                trace.not_counted["transfer_or_auxiliary"] += 1
                continue
            seconds = task.runtime if task.runtime_in_seconds is None else task.runtime_in_seconds
            name = task.name or specified.get(task.id) or task.id
            names = task.category, name, task.command and task.command.program
            host = task.machines[0] if task.machines else task.machine
            rows.append((*names, task.executed_at, seconds, host, task.read_bytes))
    if not rows:
        raise InputError("it is a WfFormat workflow with no execution, and so with no run times")
    start = (
        pl.col("start").str.replace("Z$", "+00:00").str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", strict=False)
    )
    trace.add(
        pl.DataFrame(rows, _ROW, orient="row").with_columns(
            first_reason(no_duration=(pl.col("duration_s") < 0).fill_null(True)),
            outcome=pl.lit("ok"),
            start_s=start.dt.epoch("us") / 1e6,
            group=pl.coalesce(
                "category", pl.col("name").str.replace(_NUMBER, "").replace("", None), "program"
            ),
        )
    )
    return trace
