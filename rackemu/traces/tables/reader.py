"""A table's rows as task attempts. Each row is used, or counted under a reason, or refused by name."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from rackemu.errors import InputError
from rackemu.traces.hints import Hints
from rackemu.traces.json_stream import is_json
from rackemu.traces.model import COLUMNS, Trace, first_reason, quoted
from rackemu.traces.parts import Part
from rackemu.traces.tables.grid import Grid
from rackemu.traces.tables.kinds import (
    are_ranks_of_workers,
    refuse_mixed_files,
    refuse_mixed_kinds,
    settle_grouping,
)
from rackemu.traces.tables.numbers import decimal_mark, numbers
from rackemu.traces.tables.parquet import parquet_grids
from rackemu.traces.tables.records import json_grid
from rackemu.traces.tables.rows import data_rows, labels, units_in, wanted_rows
from rackemu.traces.tables.statuses import outcomes_of, status_columns
from rackemu.traces.tables.text import text_grid
from rackemu.traces.tables.times import Clock
from rackemu.traces.tables.workbook import workbook_grid
from rackemu.units import SECONDS


def read(parts: Sequence[Part], hints: Hints) -> Trace:
    if hints.unit and hints.unit.lower() not in SECONDS:
        raise InputError(f"{quoted([hints.unit])} is not a unit of time; use ns, us, ms, s, min, h or d")
    trace, first = Trace("table"), None
    unwanted: dict[str, list[str]] = {}
    parquet = parquet_grids([part for part in parts if _is_parquet(part)], hints)
    for part in parts:
        try:
            grid = next(parquet) if _is_parquet(part) else _open_grid(part, hints)
            _read_grid(grid, hints, trace, unwanted)
            first = first or grid.header
            if set(grid.header.roles) - {"status"} != set(first.roles) - {"status"}:
                raise InputError(f"its columns differ from those of {parts[0].name}")
        except InputError as error:
            raise InputError(f"{part.name}: {error}" if parts[1:] else str(error)) from error
    assert first
    refuse_mixed_files(parts, first, hints)
    if hints.where and unwanted and not trace.attempts.width:
        title, values = unwanted.popitem()
        raise InputError(f"--where leaves no row; {quoted([title])} is {quoted(dict.fromkeys(values))}")
    roles, known = first.roles, first.known
    trace.format, trace.columns = known.name, {role: column.title for role, column in roles.items()}
    trace.notes = list(dict.fromkeys([*trace.notes, *filter(None, [known.note])]))
    if trace.attempts.width:
        _merge_spellings(trace)
        trace.bound_unfinished()
        is_ranked = "host" in roles and roles["host"].name == "rank" and "host" not in hints.columns
        if is_ranked and not are_ranks_of_workers(trace.attempts["host"]):
            trace.attempts = trace.attempts.drop("host")
            title = quoted([trace.columns.pop("host")])
            trace.notes.append(
                f"{title} does not seem to number workers; if it does, give --column host=rank."
            )
        grouped_by = roles["group"].name if "group" in roles else ""
        if "round" in roles or grouped_by.startswith("round"):
            trace.group_noun = "round"
        elif grouped_by.startswith("job") and trace.attempts["group"].is_unique().all():
            trace.attempts = trace.attempts.drop("group")  # each row is a job, so the jobs are the tasks
            del trace.columns["group"]
    return trace


def _is_parquet(part: Part) -> bool:
    return part.magic.startswith(b"PAR1")


def _open_grid(part: Part, hints: Hints) -> Grid:
    if part.magic.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        return workbook_grid(part, hints)
    if len(re.findall("[\0-\x08\ufffd]", part.head[:4096])) > 2 + len(part.head[:4096]) / 10:
        raise InputError("it is binary data, but not gzip, zstd, xz, bzip2, zip, Parquet or a workbook")
    if is_json(part.head):
        return json_grid(part, hints)
    return text_grid(part.head, part.blocks(), hints)


def _read_grid(grid: Grid, hints: Hints, trace: Trace, unwanted: dict[str, list[str]]) -> None:
    """The first rows settle what the names leave open."""
    header, next_row = grid.header, grid.first_row
    hints = replace(hints, statuses={**header.known.statuses, **hints.statuses})
    clock = Clock(header, hints, grid.separator, trace.notes)
    if grid.title_unit and "duration" in header.roles and "duration" not in clock.units:
        clock.units["duration"] = grid.title_unit
        trace.notes.append(f"The durations are read as {grid.title_unit}, as the title says.")
    statuses = None
    for batch in grid.read_ahead():
        cells = data_rows(batch, grid, next_row, trace.skipped)
        if next_row == grid.first_row and len(cells) and (units := units_in(cells.row(0, named=True))):
            clock.units.update(units)
            trace.skipped["units_row"] += 1
            cells = cells.slice(1)
        next_row += len(batch)
        if not len(cells := wanted_rows(cells, header, trace.skipped, unwanted)):
            continue
        if statuses is None:
            settle_grouping(cells, header, hints)
            statuses = status_columns(cells, header, hints)
            header.roles.pop("status", None)
            if statuses:
                header.roles["status"] = statuses[0]
        attempts = _attempts(cells, clock, outcomes_of(cells, statuses, hints, header.known.missing))
        refuse_mixed_kinds(cells, attempts, header, hints)
        trace.add(attempts)


def _attempts(cells: pl.DataFrame, clock: Clock, outcomes: pl.DataFrame) -> pl.DataFrame:
    rows, roles, known = clock.read(cells).hstack(outcomes), clock.header.roles, clock.header.known
    for role in ("group", "round", "host", "rack"):
        if role in roles:
            names = labels(cells[str(roles[role].position)], known.missing)
            rows = rows.with_columns(names.alias("group" if role == "round" else role))
    if known.group_ending and "group" in roles:
        rows = rows.with_columns(pl.col("group").str.replace(known.group_ending, ""))
    if "task" in roles and "status" in roles:  # it ties a retry to its failure
        names = labels(cells["task"])
        rows = rows.with_columns(
            task=pl.when(names.is_not_null()).then(names.hash().reinterpret(signed=True))
        )
    if "size" in roles:
        mark = decimal_mark([cells["size"]], clock.separator) or clock.mark
        rows = rows.with_columns(size=numbers(cells["size"], mark))
    duration, outcome, kind = pl.col("duration_s"), pl.col("outcome"), COLUMNS["outcome"]
    open_ended = duration.is_null() & pl.col("start_s").is_not_null() & pl.col("end_s").is_null()
    running = open_ended & pl.lit("end" in roles)
    unstated = pl.when(running).then(pl.lit("unfinished", kind)).otherwise(pl.lit("ok", kind))
    return rows.with_columns(outcome.fill_null(unstated)).with_columns(
        first_reason(
            no_duration=duration.is_null() & ((outcome == "ok") | ((outcome == "unfinished") & ~open_ended)),
            negative_duration=duration < 0,
        ),
        # A failure stays a failure when its length is not known.
        duration_s=pl.when(outcome.is_in(["failed", "killed"]))
        .then(duration.fill_null(0))
        .otherwise(duration),
    )


def _merge_spellings(trace: Trace) -> None:
    """Names that differ only in letter case are one name, spelled as it first was."""
    for name in filter(trace.has, ("host", "rack", "group", "status")):
        labels = trace.attempts[name].unique(maintain_order=True).drop_nulls().cast(pl.String)
        if labels.str.to_lowercase().n_unique() < len(labels):
            first = (
                labels.to_frame()
                .select(pl.col(name).first().over(pl.col(name).str.to_lowercase()))
                .to_series()
            )
            merged = pl.col(name).cast(pl.String).replace(labels, first).cast(pl.Categorical)
            trace.attempts = trace.attempts.with_columns(merged)
