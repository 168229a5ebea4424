"""What sets a table's rows apart: groups, rounds, and kinds of work that must not be taken for one."""

import re
import shlex
from collections.abc import Sequence

import polars as pl

from rackemu.errors import InputError
from rackemu.traces.hints import Hints
from rackemu.traces.model import quoted
from rackemu.traces.parts import Part
from rackemu.traces.tables.header import KIND, SURE_KIND, WORK_KIND, Column, Header, option_value
from rackemu.traces.tables.rows import labels

_UNLIKE, _FAR_UNLIKE = 1.5, 3.0
"""Of the kinds' median times: under a name such as "phase", and under one such as "name"."""
_STRAGGLER = r"(?i)straggl|^slow(ed)?$|outlier|anomal"


def settle_grouping(cells: pl.DataFrame, header: Header, hints: Hints) -> None:
    """Leaves at most one of the roles `group` and `round`, going by the first rows."""
    roles = header.roles
    if "round" in roles and "round" not in hints.columns and "step" in roles["round"].name:
        steps = labels(cells["round"]).drop_nulls()
        if steps.is_unique().all():  # it counts the rows
            del roles["round"]
        elif not steps.str.contains(r"^\d+$").all():  # the steps of a workflow
            roles.setdefault("group", roles.pop("round"))
    if {"group", "round"} <= set(roles):
        is_one_group = (
            "group" not in hints.columns and cells["group"].n_unique() == 1 < cells["round"].n_unique()
        )
        del roles["group" if is_one_group else "round"]


def refuse_mixed_kinds(cells: pl.DataFrame, attempts: pl.DataFrame, header: Header, hints: Hints) -> None:
    """Transfers beside tasks, or maps beside reduces, would pass for fast workers and stragglers."""
    if "group" in hints.columns or "group" in header.known.columns:
        return
    duration, kind = pl.col("duration_s"), pl.col("kind")
    for column in (column for column in header.others if re.fullmatch(KIND, column.name)):
        if cells[str(column.position)].n_unique() == len(cells):
            continue
        rows = attempts.with_columns(kind=labels(cells[str(column.position)])).filter(
            pl.col("outcome") == "ok", duration.is_not_null(), kind.is_not_null()
        )
        if _tells_workers_apart(rows, column):
            continue
        group = (
            pl.col("group") if "group" in header.roles and not rows["group"].is_unique().all() else pl.lit(0)
        )
        kinds = rows.group_by(group.alias("group"), kind, maintain_order=True).agg(
            pl.len(), median_s=duration.median(), total_s=duration.sum()
        )
        is_sure = re.fullmatch(SURE_KIND, column.name)
        kinds = kinds.filter(pl.col("len") >= (2 if is_sure else 3))
        median_s = pl.col("median_s")
        is_mixed = median_s.max() > (_UNLIKE if is_sure else _FAR_UNLIKE) * median_s.min()
        if len(mixed := kinds.filter(is_mixed.over("group")).sort("total_s", descending=True)):
            raise _several_kinds(mixed["kind"].unique(maintain_order=True), column, header, hints)


def _tells_workers_apart(rows: pl.DataFrame, column: Column) -> bool:
    """Then its unlike times are the very stragglers that the trace is read for."""
    kinds = rows["kind"].unique()
    are_numbered = kinds.str.replace_all(r"\d+", "").n_unique() == 1
    if kinds.str.contains(_STRAGGLER).any() or (are_numbered and not re.fullmatch(SURE_KIND, column.name)):
        return True
    if "host" not in rows.columns or re.fullmatch(WORK_KIND, column.name):
        return False
    return rows["host"].n_unique() == rows.select("host", "kind").n_unique() < len(rows)


def _several_kinds(kinds: pl.Series, column: Column, header: Header, hints: Hints) -> InputError:
    name = option_value(column)
    grouping = next((role for role in ("group", "round") if role in header.roles), None)
    together = f"group={option_value(header.roles['group'])}" if grouping == "group" else 'group=""'
    if grouping == "round":
        together += f" --column round={option_value(header.roles['round'])}"
    as_hosts = "" if "host" in header.roles else f" If they are workers, give --column host={name}."
    return InputError(
        f"its rows are of several kinds with unlike times: {quoted([column.title])} is {quoted(kinds)}. "
        f"Keep one{' with a further option' if hints.where else ''}, as in "
        f"--where {shlex.quote(f'{name}={kinds[0]}')} (or keep them apart with --column group={name})."
        f"{as_hosts} If they are the same work, give --column {together}"
    )


def refuse_mixed_files(parts: Sequence[Part], header: Header, hints: Hints) -> None:
    """Where each job has a file, only the paths say which jobs do the same work."""
    if not header.known.has_a_file_per_job or "group" in header.roles or "group" in hints.columns:
        return
    patterns = dict.fromkeys(part.folder + re.sub(r"\d+", "*", f"/{part.name}") for part in parts)
    if len(patterns) > 1:
        raise InputError(
            f"its files may be of several rules: {quoted(patterns, most=4)}. Name the files of one rule;"
            ' or, if these are all of one, give --column group=""'
        )


def are_ranks_of_workers(ranks: pl.Series) -> bool:
    """Workers are counted from 0 or with few gaps, unlike the ranks of matrices."""
    numbers = ranks.unique().drop_nulls().cast(pl.String).cast(pl.Int64, strict=False)
    return numbers.has_nulls() or 0 in numbers or bool((numbers < 2 * len(numbers)).all())
