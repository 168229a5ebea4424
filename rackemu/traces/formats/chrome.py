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
from rackemu.traces.tables.statuses import tell_of_endings, word_meaning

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
        trace.format, trace.group_noun, tasks = _tasks(part, spans, hints)
        if parts[1:] and trace.format == "chrome":
            # Each process of a job may have a file of its own, with the same numbers in it.
            tasks = tasks.with_columns(host=pl.format("{}/{}", pl.lit(part.name), "pid"))
        tasks = _chosen(tasks, hints)
        trace.skipped["other_event"] += len(events) - len(tasks)
        said = _outcomes(tasks["status"], hints)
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


def _tasks(part: Part, spans: pl.DataFrame, hints: Hints) -> tuple[str, str, pl.DataFrame]:
    """The format's name, its noun for a group, and the spans that may be tasks."""
    categories = [value for field, value in hints.where.items() if field.lower() in ("cat", "category")]
    known = None
    if re.search(r'"program"\s*:\s*"rackemu"', part.head):
        known = "rackemu-perfetto", "scheme", _own_tasks(spans)
    elif spans["cat"].str.contains("^task:(execute$|:)").any():
        known = "ray", "task name", _ray_tasks(spans)
    if known and all(category in known[2]["cat"] for category in categories):
        return known
    if not hints.where:
        raise _no_category(spans)
    return "chrome", "event name", spans.with_columns(group=_NAME, host="pid")


def _outcomes(statuses: pl.Series, hints: Hints) -> pl.Expr:
    """An argument called status may be about something else, such as a cache."""
    meanings = {word: word_meaning(word, hints) for word in statuses.unique(maintain_order=True).drop_nulls()}
    if not tell_of_endings(meanings, hints):
        return pl.lit("ok")
    if unknown := [word for word, outcome in meanings.items() if not outcome]:
        raise InputError(
            f"the status {quoted(unknown)} could mean success or failure. Say which of ok, failed, killed or"
            " unfinished it is, as in --status WORD=ok"
        )
    return pl.col("status").replace_strict(meanings, default="ok")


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
            begin = stack.pop()
            has_status = isinstance(event.args, _Arguments) and event.args.status is not None
            yield msgspec.structs.replace(
                begin, dur=event.ts - begin.ts, args=(event if has_status else begin).args
            )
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
        group=pl.when(_CAT == "task").then(_NAME).otherwise(_CAT.str.strip_prefix("task::")),
        host=pl.coalesce("process", "pid"),
        status=pl.when(pl.col("raised") <= pl.col("ts") + pl.col("dur")).then(pl.lit("crashed")),
    )


def _no_category(spans: pl.DataFrame) -> InputError:
    field, noun = ("cat", "category") if spans["cat"].ne("").any() else ("name", "name")
    totals = spans.group_by(field, maintain_order=True).agg(pl.col("dur").sum(), pl.len())
    if totals.is_empty():
        return InputError(
            'it is a Chrome trace with no event of the phases that are read: "X", or "B" with "E".'
            ' Async events ("b" with "e") are not read'
        )
    # A category with one event is often the span around all the others.
    kinds = totals.sort(pl.col("len") > 1, "dur", descending=True, maintain_order=True)[field]
    return InputError(
        f"it is a Chrome trace, whose events nest and overlap. Say which {noun} the tasks have, as in "
        f"--where {shlex.quote(f'{field}={kinds[0]}')} (of {quoted(kinds)})"
    )
