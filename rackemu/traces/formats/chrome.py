"""The Trace Event Format of Chrome and Perfetto. Which events are tasks depends on who wrote them."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl

from rackemu.errors import InputError
from rackemu.traces.hints import Hints
from rackemu.traces.json_stream import has_keys, json_records
from rackemu.traces.model import Trace, first_reason, quoted
from rackemu.traces.parts import Part

_ROW = {
    "cat": pl.String,
    "name": pl.String,
    "pid": pl.String,
    "tid": pl.String,
    "ts": pl.Float64,
    "dur": pl.Float64,
    "node": pl.String,
    "nominal_s": pl.String,
    "status": pl.String,
}
_CHOOSABLE = ("cat", "name", "pid", "tid")
_OUTCOMES = {"done": "ok", "cancelled": "killed", "crashed": "failed", "running": "unfinished"}
_CAT, _NAME = pl.col("cat"), pl.col("name")


class _Arguments(msgspec.Struct, gc=False, frozen=True):
    name: Any = None
    node: Any = None
    status: Any = None
    nominal_s: Any = None
    traceback: Any = None


class _Event(msgspec.Struct, rename={"events": "traceEvents"}, gc=False):
    """Or the object around them all."""

    ph: str = ""
    cat: str | None = ""
    name: str | float | None = ""
    pid: str | int | None = ""
    tid: str | int | None = ""
    ts: float = 0.0
    dur: float | None = None
    args: _Arguments | list[Any] | str | None = None
    events: "list[_Event] | None" = None


def recognises(head: str) -> bool:
    return has_keys(head, "traceEvents") or has_keys(head, "ph", "pid", "ts|args")


def read(parts: Sequence[Part], hints: Hints) -> Trace:
    trace = Trace("chrome", group_noun="event name")
    for part in parts:
        events = [
            one for found in json_records(part, _Event, "a Chrome trace") for one in found.events or [found]
        ]
        spans = _spans(events)
        if hints.where:
            # Each process of a job may have a file of its own, with the same numbers in it.
            host = pl.format("{}/{}", pl.lit(part.name), "pid") if parts[1:] else pl.col("pid")
            tasks = _chosen(spans, hints).with_columns(group=_NAME, host=host, status=None)
        elif re.search(r'"program"\s*:\s*"rackemu"', part.head):
            trace.format, trace.group_noun, tasks = "rackemu-perfetto", "scheme", _own_tasks(spans)
        elif spans["cat"].str.contains("^task:(execute$|:)").any():
            trace.format, trace.group_noun, tasks = "ray", "task name", _ray_tasks(spans)
        else:
            raise _no_category(spans)
        trace.skipped["other_event"] += len(events) - len(tasks)
        said = pl.col("status").cast(pl.String).replace_strict(_OUTCOMES, default="ok")
        trace.add(
            tasks.with_columns(
                first_reason(negative_duration=pl.col("dur") < 0),
                outcome=pl.when(pl.col("dur").is_null()).then(pl.lit("unfinished")).otherwise(said),
                start_s=pl.col("ts") / 1e6,
                duration_s=pl.col("dur") / 1e6,
            )
        )
    trace.bound_unfinished()
    return trace


def _spans(events: Sequence[_Event]) -> pl.DataFrame:
    """The events that last, a row each."""
    processes = {
        str(event.pid): str(event.args.name)
        for event in events
        if event.name == "process_name" and isinstance(event.args, _Arguments)
    }
    whole = [event for event in events if event.ph == "X"]
    spans = [*whole, *_paired(event for event in events if event.ph in ("B", "E"))]
    no_arguments = _Arguments()
    arguments = [span.args if isinstance(span.args, _Arguments) else no_arguments for span in spans]
    columns = {
        field: list(map(attrgetter(field), spans)) for field in ("cat", "name", "pid", "tid", "ts", "dur")
    }
    columns |= {
        field: [_text(value) for value in map(attrgetter(field), arguments)]
        for field in ("node", "nominal_s")
    }
    columns["status"] = ["crashed" if given.traceback else _text(given.status) for given in arguments]
    return pl.DataFrame(columns, _ROW, strict=False).with_columns(
        process=pl.col("pid").replace_strict(processes, default=None, return_dtype=pl.String)
    )


def _text(argument: object) -> str | None:
    """Other producers put anything under these names."""
    return None if argument is None else str(argument)


def _paired(events: Iterable[_Event]) -> Iterator[_Event]:
    """Each begin, with the duration up to its thread's matching end if there is one."""
    stacks: defaultdict[tuple[str, str], list[_Event]] = defaultdict(list)
    for event in sorted(events, key=lambda event: event.ts):
        stack = stacks[str(event.pid), str(event.tid)]
        if event.ph == "B":
            stack.append(event)
        elif stack:
            yield msgspec.structs.replace(stack[-1], dur=event.ts - stack.pop().ts)
    yield from (event for stack in stacks.values() for event in stack)


def _chosen(spans: pl.DataFrame, hints: Hints) -> pl.DataFrame:
    for field, value in hints.where.items():
        if (field := {"category": "cat"}.get(field.lower(), field.lower())) not in _CHOOSABLE:
            raise InputError(f"--where takes {quoted(_CHOOSABLE)} for a Chrome trace, not {quoted([field])}")
        if (chosen := spans.filter(pl.col(field) == value)).is_empty():
            found = spans[field].unique(maintain_order=True)
            raise InputError(f"no event has the {field} {quoted([value])}; there are {quoted(found)}")
        spans = chosen
    return spans


def _own_tasks(spans: pl.DataFrame) -> pl.DataFrame:
    place = pl.col("process").str.extract_groups(r"(?s)^(?<group>.*): rack (?<rack>\d+)$").struct.unnest()
    return spans.filter(_CAT == "compute", pl.col("node").is_not_null()).with_columns(
        place,
        pl.col("dur") + 0.001,  # the export ends each slice 1 ns early
        host="node",
        size=pl.col("nominal_s").cast(pl.Float64, strict=False),
    )


def _ray_tasks(spans: pl.DataFrame) -> pl.DataFrame:
    """A task's span holds those of its steps, and "task:execute" has any exception. A process is a node."""
    tasks = spans.filter((_CAT == "task") | _CAT.str.starts_with("task::")).sort("ts", maintain_order=True)
    errors = spans.filter(_CAT == "task:execute", pl.col("status") == "crashed").sort("ts")
    errors = errors.select("pid", "tid", "ts", raised="ts")
    tasks = tasks.join_asof(errors, on="ts", by=["pid", "tid"], strategy="forward", check_sortedness=False)
    return tasks.with_columns(
        group=_CAT.str.strip_prefix("task::"),
        host=pl.coalesce("process", "pid"),
        status=pl.when(pl.col("raised") <= pl.col("ts") + pl.col("dur")).then(pl.lit("crashed")),
    )


def _no_category(spans: pl.DataFrame) -> InputError:
    field = "cat" if spans["cat"].ne("").any() else "name"
    totals = spans.group_by(field, maintain_order=True).agg(pl.col("dur").sum(), pl.len())
    if totals.is_empty():
        return InputError("it is a Chrome trace with no event that has a duration")
    # A category with one event is often the span around all the others.
    kinds = totals.sort(pl.col("len") > 1, "dur", descending=True, maintain_order=True)[field]
    return InputError(
        f"it is a Chrome trace, whose events nest and overlap. Say which category has the tasks, as in "
        f"--where {shlex.quote(f'{field}={kinds[0]}')} (of {quoted(kinds)})"
    )
