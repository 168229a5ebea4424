"""What sets a table's rows apart: groups, rounds, and kinds of work that must not be taken for one."""

import re
import shlex

import polars as pl

from rackemu.errors import InputError
from rackemu.traces.hints import Hints
from rackemu.traces.model import quoted
from rackemu.traces.tables.header import KIND, SURE_KIND, Header, option_value
from rackemu.traces.tables.rows import labels

_UNLIKE, _FAR_UNLIKE = 1.5, 3.0
"""Of the kinds' median times: under a name such as "phase", and under one such as "name"."""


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
    if "group" in hints.columns or "group" in header.known.columns or hints.where:
        return
    duration, kind = pl.col("duration_s"), pl.col("kind")
    for column in (column for column in header.others if re.fullmatch(KIND, column.name)):
        rows = attempts.with_columns(kind=labels(cells[str(column.position)])).filter(
            pl.col("outcome") == "ok", duration.is_not_null(), kind.is_not_null()
        )
        if "host" in rows.columns and rows["host"].n_unique() == rows.select("host", kind).n_unique() < len(
            rows
        ):
            continue  # it describes the hosts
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
            name = option_value(column)
            longest = shlex.quote(f"{name}={mixed['kind'][0]}")
            raise InputError(
                f"its rows are of several kinds with unlike times: {quoted([column.title])} is "
                f"{quoted(mixed['kind'].unique(maintain_order=True))}. Keep one, as in "
                f"--where {longest} or keep them apart with --column group={name}"
            )
