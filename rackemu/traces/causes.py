"""Why attempts took as long as they did: their size, warm-up, their host, or nothing that the trace shows.

An attempt takes `warm_up_s` + `host_factor` x `expected_s`, and whatever is left is noise.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from rackemu.arrays import Bools, Floats, Ints
from rackemu.traces.model import FAILED, SUCCEEDED, Trace
from rackemu.traces.overlap import most_at_once
from rackemu.traces.straggler import STRAGGLER

_SLOW = 1.15
_FALSE_ALARMS = 0.05
_SIZES = ("size", "records")
_BETTER_FIT = 0.8
"""A more involved explanation must leave no more than this share of the plainer one's misses."""


class Causes(NamedTuple):
    """By attempt, apart from the last two."""

    expected_s: Floats
    """What its size would take on a warm and healthy host."""
    warm_up_s: Floats
    host_factor: Floats
    fixed_s: float
    """What a task of no size would take. It is 0 where the sizes do not show it."""
    has_sizes: bool


def causes_of(attempts: pl.DataFrame, trace: Trace) -> Causes:
    """Of attempts that belong together, of which one at least succeeded."""
    done, timed = (attempts.select(flag).to_series().to_numpy() for flag in (SUCCEEDED, ~FAILED))
    times_s, hosts = attempts["duration_s"].to_numpy(), numbered(attempts, trace.place)
    executors = numbered(attempts, trace.executor_place)
    first = _opens_a_slot(attempts.with_columns(seat=executors), trace)
    sizes = [sized for column in _SIZES if (sized := _sizes(attempts, column)) is not None]
    is_new = _on_new_executor(attempts, trace)
    loading_s = _loading_s(attempts, first, is_new)

    factor = np.ones(len(attempts))
    for _ in range(2):  # a slow host bends the first fit
        healthy_s = (times_s - loading_s) / factor
        line = _best_line(sizes or [np.zeros(len(attempts))], healthy_s, done, first)
        cold_s = _warm_up_s(
            times_s - loading_s, line.times_s * factor, first & timed, done, executors, is_new
        )
        warm_s = times_s - loading_s - cold_s
        ratios = np.divide(warm_s, line.times_s, out=np.ones(len(warm_s)), where=line.times_s > 0)
        factor = slow_factors(ratios, hosts, done | (timed & (ratios > 1)))[hosts]
        if factor.max() == 1:
            break
    return Causes(line.times_s, loading_s + cold_s, factor, line.fixed_s, bool(sizes))


def numbered(attempts: pl.DataFrame, columns: list[str]) -> Ints:
    """Rows that agree in these columns get the same number, from 0."""
    if not columns:
        return np.zeros(len(attempts), np.int64)
    distinct = attempts.select(columns).unique(maintain_order=True).with_row_index("number")
    joined = attempts.select(columns).join(distinct, columns, "left", nulls_equal=True, maintain_order="left")
    return joined["number"].cast(pl.Int64).to_numpy()


def slow_factors(ratios: Floats, places: Ints, counts: Bools) -> Floats:
    """By place: its median ratio over that of the healthy places, or 1 unless it is slow beyond chance.

    Three quarters of its attempts must rank so high among the others' that chance would bring it about,
    at any of the places, once in twenty traces. So one slow task does not make a slow host.
    """
    from scipy.special import bdtrc

    factors, ratio = np.ones(places.max() + 1), pl.col("ratio")
    rows = pl.DataFrame({"place": places[counts], "ratio": ratios[counts]})
    figures = (
        rows.with_columns(bar=ratio.quantile(0.25, "lower").over("place"))
        .group_by("place")
        .agg(pl.len(), high=(ratio >= pl.col("bar")).sum(), bar=pl.col("bar").first(), median=ratio.median())
    )
    place, count, high, bar, median = (column.to_numpy() for column in figures)
    others_high = len(rows) - np.searchsorted(np.sort(ratios[counts]), bar) - high
    chance = bdtrc(high.astype(int) - 1, count.astype(int), (others_high + 1) / (len(rows) - count + 1))
    suspect = (chance * len(place) < _FALSE_ALARMS) & (count > 1)
    rest = ratios[counts & ~np.isin(places, place[suspect])]
    if len(rest) and (usual := np.median(rest)) > 0:
        slow = suspect & (median >= _SLOW * usual)
        factors[place[slow]] = median[slow] / usual
    return factors


def _opens_a_slot(attempts: pl.DataFrame, trace: Trace) -> Bools:
    """Whether each is among the first on its executor, as many as that has slots."""
    if "start_s" not in attempts.columns or not trace.has_one_clock:
        return np.zeros(len(attempts), bool)
    slots = pl.col("at_once")
    if trace.slots and trace.has("executor"):
        slots = pl.min_horizontal(
            slots, pl.col("executor").replace_strict(trace.slots, default=None, return_dtype=pl.Int64)
        )
    rows = attempts.join(most_at_once(attempts, ["seat"]), "seat", "left", maintain_order="left")
    first = (pl.col("start_s").rank("ordinal").over("seat") <= slots).fill_null(False)
    return rows.select(first).to_series().to_numpy()


def _on_new_executor(attempts: pl.DataFrame, trace: Trace) -> Bools:
    if not {"executor", "start_s"} <= set(attempts.columns):
        return np.zeros(len(attempts), bool)
    begun_s = pl.col("executor").replace_strict(
        trace.executors_first_start_s, default=None, return_dtype=pl.Float64
    )
    is_new = (begun_s >= pl.col("start_s").min()).fill_null(False)
    return attempts.select(is_new).to_series().to_numpy()


def _loading_s(attempts: pl.DataFrame, first: Bools, is_new: Bools) -> Floats:
    """The measured warm-up: a first task's deserialisation, beyond that of tasks on warm executors."""
    if "deserialize_s" not in attempts.columns:
        return np.zeros(len(attempts))
    taken_s = attempts.select(pl.col("deserialize_s").fill_null(0).clip(0, "duration_s")).to_numpy()[:, 0]
    cold = first & is_new if first.all() else first
    usual_s = 0.0 if cold.all() else np.median(taken_s[~cold])
    return np.where(cold, np.maximum(taken_s - usual_s, 0.0), 0.0)


def _sizes(attempts: pl.DataFrame, column: str) -> Floats | None:
    if column not in attempts.columns or not attempts[column].max():
        return None
    size = pl.col(column)
    return attempts.select(size.fill_null(size.median())).to_series().to_numpy()


class _Line(NamedTuple):
    times_s: Floats
    fixed_s: float
    miss_s: float


def _best_line(sizes: list[Floats], times_s: Floats, done: Bools, first: Bools) -> _Line:
    """Size explains what it can. Only then may the slots' first tasks lie on a line of their own."""
    together = min((_line(size, times_s, [done]) for size in sizes), key=lambda line: line.miss_s)
    later, opening = done & ~first, done & first
    if not later.any() or not opening.any():
        return together
    apart = min((_line(size, times_s, [later, opening]) for size in sizes), key=lambda line: line.miss_s)
    is_slower = np.median((times_s - apart.times_s)[opening]) > 0
    return apart if is_slower and apart.miss_s < _BETTER_FIT * together.miss_s else together


def _line(sizes: Floats, times_s: Floats, classes: list[Bools]) -> _Line:
    """Parallel lines through each class, by least absolute deviation, which stragglers do not bend.

    It gives the first class's. A tiny spread of sizes could suggest any slope, so the slope has a cap.
    """
    across, up_s = (
        np.concatenate([values[rows] - np.median(values[rows]) for rows in classes])
        for values in (sizes, times_s)
    )
    usual_size, usual_s = np.median(sizes[classes[0]]), np.median(times_s[classes[0]])
    slope, differs = 0.0, across != 0
    if differs.any():
        slopes = up_s[differs] / across[differs]
        order = np.argsort(slopes)
        weights = np.cumsum(abs(across[differs][order]))
        steepest = STRAGGLER * usual_s / usual_size if usual_size else np.inf
        slope = float(np.clip(slopes[order][np.searchsorted(weights, weights[-1] / 2)], 0.0, steepest))
    fixed_s = float(np.median((times_s - slope * sizes)[classes[0]]))
    line_s = np.maximum(fixed_s + slope * sizes, times_s[np.any(classes, axis=0)].min())
    is_told_apart = slope > 0 and sizes.max() >= 2 * sizes.min() and line_s.max() >= 2 * fixed_s
    return _Line(line_s, max(fixed_s, 0.0) if is_told_apart else 0.0, float(abs(up_s - slope * across).sum()))


def _warm_up_s(
    times_s: Floats, expected_s: Floats, first: Bools, done: Bools, executors: Ints, is_new: Bools
) -> Floats:
    """What the slots' first tasks lose, where three in four of a kind are clearly slower than later ones.

    A kind is all of them, those on new executors, or those on one. Far more than the kind's usual loss is
    not warm-up.
    """
    lost, lost_s = pl.col("lost_s"), times_s - expected_s
    rows = pl.DataFrame(
        {
            "lost_s": lost_s,
            "expected_s": expected_s,
            "first": first,
            "later": done & ~first,
            "executor": executors,
            "new": is_new,
        }
    )
    opening, later = lost.filter("first"), lost.filter("later")
    clearly = (_SLOW - 1) * pl.col("expected_s").filter("first").median()
    all_cold = pl.when(opening.quantile(0.25, "lower") > clearly).then(opening.median())
    # A host whose later tasks are as slow is not cold, and one task may simply have straggled.
    one_cold = pl.when(
        opening.len() > 1, opening.quantile(0.25, "lower") > clearly + 2 * later.median().clip(0)
    ).then(opening.median())
    usual_s = pl.max_horizontal(all_cold, all_cold.over("new"), one_cold.over("executor"), 0.0)
    warm_up_s = pl.when("first").then(lost.clip(0, STRAGGLER * usual_s)).otherwise(0.0)
    return rows.select(warm_up_s).to_series().to_numpy()
