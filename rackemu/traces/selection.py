"""Choosing the attempts of a trace that belong together, and putting them on one scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from rackemu.errors import InputError, suggestion
from rackemu.names import counted, natural_key
from rackemu.traces.causes import causes_of
from rackemu.traces.model import ALL, SUCCEEDED, UNNAMED, Trace, quoted

Groups = str | int | Sequence[str | int] | None
_SHORTEST_PREFIX = 8  # a long name, such as a hash, may be cut short
_DURATION = pl.col("duration_s")


@dataclass(frozen=True)
class Selection:
    trace: Trace
    groups: list[str]
    """In natural order."""
    attempts: pl.DataFrame
    """With a `slowdown` column: the duration over the median of the successful attempts."""
    recorded: pl.DataFrame
    """The same attempts with their skew and warm-up."""
    scale_s: float
    """The median of the successful attempts, which is never zero."""
    title: str
    """Such as "stage 3", for a sentence."""
    notes: list[str]


def select(
    trace: Trace, group: Groups = None, every_group: bool = False, normalize: bool = False
) -> Selection:
    """By default all rounds, or the one group with the greatest summed duration.

    Unrelated groups are each scaled by their own median. `every_group` takes a table's groups for rounds.
    """
    noun = trace.group_noun
    totals = (
        trace.attempts.lazy()
        .group_by("group", maintain_order=True)
        .agg(total_s=(_DURATION * SUCCEEDED).sum(), usable=SUCCEEDED.any())
        .collect()
    )
    known = totals["group"].to_list()
    same_work = noun == "round" or (every_group and noun == "group")
    notes = []
    if group is None and not (same_work or every_group):
        ranked = totals.filter("usable").sort(
            pl.col("group") != UNNAMED, "total_s", descending=True, maintain_order=True
        )
        groups = [ranked["group"][0]]
    else:
        groups = _named(trace, known, ALL if group is None else group)
    if not same_work or len(groups) == 1:
        usable = set(totals.filter("usable")["group"])
        if barren := [name for name in groups if name not in usable]:
            notes.append(f"No attempt succeeded in {noun} {quoted(barren)}, so those are left out.")
            groups = [name for name in groups if name in usable]
    attempts = (
        trace.attempts if len(groups) == len(known) else trace.attempts.filter(pl.col("group").is_in(groups))
    )
    if not attempts.select(SUCCEEDED.any()).item():
        raise InputError(f"{trace.name}: no attempt succeeded in {noun} {quoted(_listed(group))}")
    title = _title(trace, groups, len(known))
    if group is None and len(groups) == 1 < len(known):
        title += f", the {noun} with the most task time"
    apart = len(groups) > 1 and not same_work
    if apart:
        notes.append(f"To give slowdowns, each {noun}'s times are divided by that {noun}'s own median.")
    recorded = attempts
    if normalize:
        attempts = _normalized(trace, attempts, apart, notes)
    attempts = _with_slowdown(attempts, apart, notes)
    scale_s = attempts.select(_median_of(_DURATION, apart=False)).item() or _tick_s(attempts) / 2
    return Selection(trace, sorted(groups, key=natural_key), attempts, recorded, scale_s, title, notes)


def _listed(group: Groups) -> list[str]:
    return [str(name).strip() for name in ([group] if isinstance(group, str | int | None) else group)]


def _named(trace: Trace, known: list[str], group: Groups) -> list[str]:
    names, exact = _listed(group), set(known)
    if names == [ALL] and ALL not in exact:
        return known
    loose = {name.lower(): name for name in known}
    found = [
        name if name in exact else loose.get(name.lower().removeprefix(f"{trace.group_noun} "))
        for name in names
    ]
    for at, name in enumerate(names):
        if found[at] is not None:
            continue
        close = [other for other in known if other.lower().startswith(name.lower())]
        if len(close) == 1 and len(name) >= _SHORTEST_PREFIX:
            found[at] = close[0]
            continue
        hint = f"it has {quoted(sorted(close or known, key=natural_key), most=12)}"
        if not close and len(known) < 1000 and (guess := suggestion(name, known)).startswith("did"):
            hint = guess
        raise InputError(f"{trace.name} has no {trace.group_noun} {quoted([name])}; {hint}")
    return list(dict.fromkeys(filter(None, found)))


def _title(trace: Trace, groups: list[str], known: int) -> str:
    if len(groups) > 1:
        return f"{'all ' if len(groups) == known else ''}{counted(len(groups), trace.group_noun)}"
    return "all attempts" if groups == [ALL] else f"{trace.group_noun} {groups[0]}"


def _normalized(trace: Trace, attempts: pl.DataFrame, apart: bool, notes: list[str]) -> pl.DataFrame:
    """Each time as that of a task of the usual size on a warm slot."""
    if not (trace.has("size") or trace.has("records") or trace.has_one_clock):
        notes.append("The trace has no sizes or start times, so data skew and warm-up look like straggling.")
        return attempts
    numbered, times_s = attempts.with_row_index("row"), attempts["duration_s"].to_numpy().copy()
    for rows in numbered.filter(pl.len().over("group") > 1).partition_by("group") if apart else [numbered]:
        causes, at = causes_of(rows, trace), rows["row"].to_numpy()
        usual_s, expected_s = np.median(causes.expected_s), causes.expected_s
        scale = np.divide(usual_s, expected_s, out=np.ones(len(at)), where=expected_s * usual_s > 0)
        times_s[at] = np.maximum(times_s[at] - causes.warm_up_s, 0.0) * scale
    if not np.allclose(times_s, attempts["duration_s"].to_numpy(), rtol=0.01, atol=0):
        notes.append("Data skew and warm-up are taken out of the times, as far as the trace shows them.")
    return attempts.with_columns(duration_s=times_s)


def _with_slowdown(attempts: pl.DataFrame, apart: bool, notes: list[str]) -> pl.DataFrame:
    duration = _DURATION
    if attempts.select((_median_of(duration, apart) == 0).any()).item():
        tick_s = _tick_s(attempts)
        duration = duration.clip(tick_s / 2)
        notes.append(
            f"Most tasks are too short for the trace's clock, so a time of 0 counts as {tick_s / 2:g} s."
        )
    return attempts.with_columns(slowdown=duration / _median_of(duration, apart))


def _tick_s(attempts: pl.DataFrame) -> float:
    """The shortest time that the trace's clock tells from zero."""
    return attempts.select(_DURATION.filter(_DURATION > 0).min()).item() or 1.0


def _median_of(duration: pl.Expr, apart: bool) -> pl.Expr:
    median = duration.filter(SUCCEEDED).median()
    return median.over("group") if apart else median
