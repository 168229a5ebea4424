"""The output of Slurm's `sacct`: parsable or in fixed columns, with or without its header; or JSON."""

import re
from collections.abc import Sequence

import polars as pl

from rackemu.errors import InputError
from rackemu.traces.formats.slurm.from_json import cells_in_json, is_sacct_json
from rackemu.traces.formats.slurm.layout import ADVICE, cells_of, first_lines, is_header, layout_of
from rackemu.traces.formats.slurm.nodes import node_table
from rackemu.traces.formats.slurm.vocabulary import (
    JOB,
    NO_MOMENT,
    OUTCOMES,
    SPAN,
    SPELLINGS,
    STATE,
    TITLES,
    any_cell,
    moments_s,
)
from rackemu.traces.hints import Hints
from rackemu.traces.json_stream import is_json
from rackemu.traces.model import SUCCEEDED, Trace, first_reason, quoted
from rackemu.traces.parts import Part
from rackemu.traces.tables.numbers import clock_seconds

_UNLIKE = 3
_NO_JOB = "Without a JobID column, job steps may be counted as jobs. sacct --allocations leaves them out."


def recognises(head: str) -> bool:
    if is_json(head):
        return is_sacct_json(head)
    lines = first_lines(head)
    if is_header(lines[0]):
        if re.search("[,;\t]", lines[0]) and not _written_by_sacct(lines[0], head[: 2**14]):
            return False  # a plain table that borrows some names
        return "state" not in lines[0].lower() or bool(re.search(STATE, head[: 2**14])) or len(lines) < 3
    rows = [line.split("|") if "|" in line else line.split() for line in lines[:3]]
    jobs = all(any_cell(row, STATE) and any_cell(row, JOB) for row in rows)
    return jobs and ("|" in lines[0] or any_cell(rows[0], SPAN))


def _written_by_sacct(header: str, text: str) -> bool:
    elapsed = "ElapsedRaw" in header or ("Elapsed" in header and re.search(SPAN, text))
    return bool(elapsed or re.search(r"\d\.(batch|extern)\b", text))


def read(parts: Sequence[Part], hints: Hints) -> Trace:
    trace = Trace("slurm", group_noun="job name")
    for part in parts:
        if is_sacct_json(part.head):
            trace.add(_attempts(cells_in_json(part), trace))
            continue
        layout = layout_of(first_lines(part.head), hints)
        trace.columns = layout.columns
        if "job" not in layout.fields:
            trace.notes.append(_NO_JOB)
        for cells in cells_of(part, layout):
            trace.add(_attempts(cells, trace, bool(layout.fixed_widths) and "group" not in hints.columns))
    trace.bound_unfinished()
    trace.notes = list(dict.fromkeys(trace.notes))
    if "group" not in hints.columns and trace.has("group"):
        _refuse_merged_names(trace.attempts)
    if trace.has("host"):
        trace.nodes = node_table(trace.attempts["host"])
    return trace


def _refuse_merged_names(attempts: pl.DataFrame) -> None:
    name, duration = pl.col("group").cast(pl.String), pl.col("duration_s")
    is_mixed = duration.quantile(0.9) > _UNLIKE * duration.quantile(0.1).clip(1)
    cut = attempts.filter(SUCCEEDED, name.str.contains(r"^.{9}\+$")).filter(is_mixed.over("group"))
    if len(cut):
        raise InputError(
            f"the job name {quoted(cut['group'][:1])} is cut short, and may stand for several, as "
            f"its jobs take unlike times; {ADVICE}, or take them as one with --column group=JobName"
        )


def _attempts(cells: pl.DataFrame, trace: Trace, cuts_names: bool = False) -> pl.DataFrame:
    named, owned = "group" in cells.columns, "owner" in cells.columns
    cells = cells.with_columns(
        pl.lit(None, pl.String).alias(role) for role in TITLES if role not in cells.columns
    )
    cells = cells.select(pl.all().str.strip_chars(' "').replace("", None))
    cells = cells.filter(
        pl.any_horizontal(pl.all().is_not_null()),
        ~pl.col("status").str.contains("(?i)^(state|-+)$").fill_null(False),
    )
    state = pl.col("status").str.extract(r"^\S+", 0).replace_strict(SPELLINGS, default=None)
    rows = cells.with_columns(status=state).drop_nulls("status")
    trace.skipped["unreadable_line"] += len(cells) - len(rows)
    elapsed_s = clock_seconds(rows["duration"]).fill_null(rows["duration"].cast(pl.Int64, strict=False))
    starts_s = moments_s(rows["start"])
    ends_s = moments_s(rows["end"]) if elapsed_s.has_nulls() else starts_s.clear(len(rows))
    unread = rows["start"].filter(starts_s.is_null() & ~rows["start"].is_in(NO_MOMENT)).drop_nulls()
    if len(unread):
        why = f"a start such as {quoted(unread[:1])} does not tell the day and time; unset SLURM_TIME_FORMAT"
        if not elapsed_s.count():
            raise InputError(why)
        trace.notes.append(f"The start times are not used: {why}.")
        starts_s = starts_s.clear(len(rows))
    start_s = pl.col("start_s")
    rows = rows.with_columns(start_s=starts_s, duration_s=elapsed_s.fill_null(ends_s - starts_s))
    is_script = pl.col("group").is_in(["batch", "extern"]).fill_null(False)
    # A job is known by the steps of its script that follow it.
    is_unclear = pl.col("job").str.ends_with("+") & ~is_script & ~is_script.shift(-1, fill_value=False)
    if not owned and rows.select(is_unclear.any()).item():
        raise InputError(f"its job numbers are cut short, so job steps would be counted as jobs; {ADVICE}")
    name, array = pl.col("group"), pl.col("job").str.extract(r"^(\d+)_")
    if cuts_names:  # two arrays whose names begin alike are not one
        name = pl.when(name.str.ends_with("+"), array.is_not_null()).then(name + " " + array).otherwise(name)
    waiting = (
        (pl.col("status") == "PENDING")
        | pl.col("host").str.starts_with("None assig")
        | pl.col("start").is_in(NO_MOMENT)
    )
    no_number = pl.col("job").str.ends_with("+").fill_null(True)  # not asked for, or cut short
    like_a_step = is_script | (pl.col("owner").is_null() & owned)
    outcome = pl.col("status").replace_strict(OUTCOMES, return_dtype=pl.String)
    running = (outcome == "unfinished") & start_s.is_not_null()
    if not named:
        trace.group_noun = "array"
    return rows.select(
        "duration_s",
        "status",
        first_reason(
            job_step=pl.col("job").str.contains(".", literal=True) | (no_number & like_a_step),
            never_started=waiting,
            no_duration=(pl.col("duration_s").is_null() & ~running) | (pl.col("duration_s") < 0),
        ),
        outcome=outcome,
        start_s=start_s,
        group=name if named else array,
        host=pl.when(~pl.col("host").str.ends_with("+")).then("host"),  # a list that was cut short
    )
