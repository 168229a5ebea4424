"""The figures that describe a trace: counts, groups and their tails, and slow hosts and racks."""

from typing import Any

import numpy as np
import polars as pl

from rackemu.arrays import Bools, Floats
from rackemu.traces.causes import numbered, slow_factors
from rackemu.traces.fits import fit_all
from rackemu.traces.model import CENSORED, FAILED, SUCCEEDED, Trace, tally
from rackemu.traces.selection import Selection
from rackemu.traces.survival import Survival

_DURATION = pl.col("duration_s")
_LISTED_GROUPS, _LISTED_PLACES = 1000, 10
_BINS = 14
SKEWED = 0.7
"""Past this `size_correlation`, the output warns of data skew."""


def summarise(selection: Selection) -> dict[str, Any]:
    """What `rackemu trace --json` prints. Unless a name says otherwise, figures cover successful attempts."""
    trace = selection.trace
    done = trace.attempts.lazy().filter(SUCCEEDED)
    lost = trace.attempts.filter(pl.col("outcome").is_in(["failed", "killed"]))
    groups = _groups(trace)
    largest = groups.filter(pl.col("successful") == pl.col("successful").max())["id"][0]
    groups = groups.sort("total_s", descending=True, maintain_order=True)
    whole = _figures(trace, done)
    return {
        "format": trace.format,
        "bytes": trace.size_bytes,
        "successful": whole["successful"],
        "failed_or_killed": len(lost),
        "failed_by_status": tally(lost["status" if trace.has("status") else "outcome"]),
        "not_counted": dict(trace.not_counted),
        "hosts": whole["hosts"],
        "racks": whole["racks"],
        "groups": len(groups),
        "duration_s": whole["duration_s"],
        "largest_group": {
            "id": largest,
            **(whole if len(groups) == 1 else _figures(trace, done.filter(pl.col("group") == largest))),
        },
        "name": trace.name,
        "group_noun": trace.group_noun,
        "columns": trace.columns,
        "skipped_lines": dict(trace.skipped),
        "ranked_groups": [
            row | {"title": trace.titles.get(row["id"])} for row in groups.head(_LISTED_GROUPS).to_dicts()
        ],
        "selected": _selected(selection),
        "notes": [*trace.notes, *selection.notes],
    }


def _p99(values: pl.Expr) -> pl.Expr:
    """By nearest rank."""
    return values.top_k(values.len() // 100 + 1).min()


def _figures(trace: Trace, done: pl.LazyFrame) -> dict[str, Any]:
    durations = done.select("duration_s").collect()
    spread = durations.select(
        min=_DURATION.min(), median=_DURATION.median(), p99=_p99(_DURATION), max=_DURATION.max()
    )
    places = trace.by_machine(done.select(trace.place).unique().collect()) if trace.place else durations
    return {
        "successful": len(durations),
        "hosts": places.drop_nulls("host").n_unique() if trace.has("host") else None,
        "racks": places["rack"].drop_nulls().n_unique() if trace.has("rack") else None,
        "duration_s": {
            name: round(float(value), 6 if value > 1e-3 else 12)
            for name, value in spread.row(0, named=True).items()
        },
    }


def _groups(trace: Trace) -> pl.DataFrame:
    """In the order first seen."""
    timed = trace.attempts.lazy()
    figures = (
        timed.filter(SUCCEEDED)
        .group_by("group", maintain_order=True)
        .agg(
            successful=pl.len(),
            total_s=_DURATION.sum(),
            median_s=_DURATION.median(),
            p99_s=_p99(_DURATION),
            max_s=_DURATION.max(),
        )
    )
    others = timed.filter(~SUCCEEDED).group_by("group").agg(failed=FAILED.sum(), censored=CENSORED.sum())
    median = pl.when(pl.col("median_s") > 0).then("median_s")
    return (
        figures.join(others, "group", "left", maintain_order="left")
        .with_columns(
            pl.col("failed", "censored").fill_null(0),
            share=(pl.col("total_s") / pl.col("total_s").sum()).fill_nan(0),
            p99_over_median=pl.col("p99_s") / median,
            max_over_median=pl.col("max_s") / median,
        )
        .rename({"group": "id"})
        .collect()
    )


def _selected(selection: Selection) -> dict[str, Any]:
    trace, attempts = selection.trace, selection.attempts
    timed = attempts.select("slowdown", "outcome").filter(~FAILED)
    slowdowns, censored = timed["slowdown"].to_numpy(), timed.select(CENSORED).to_series().to_numpy()
    shares = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1.0}
    survival = Survival.estimate(slowdowns, censored)
    quantiles = survival.quantile(np.array(list(shares.values())))
    return {
        "title": selection.title,
        "groups": selection.groups[:_LISTED_GROUPS],
        **_figures(trace, attempts.lazy().filter(SUCCEEDED)),
        "failed": len(attempts) - len(timed),
        "censored": int(censored.sum()),
        "slowdown": dict(zip(shares, quantiles.tolist())),
        "size_correlation": size_correlation(selection),
        "histogram": _histogram(slowdowns, censored),
        "slow_hosts": _slow(selection, trace.place) if trace.has("host") else [],
        "slow_racks": _slow(selection, ["rack"]) if trace.has("rack") else [],
        "fits": fit_all(survival, selection.scale_s),
    }


def _histogram(slowdowns: Floats, censored: Bools) -> list[dict[str, float]]:
    """Bins of equal ratio, since tails span decades. The first also takes whatever is below it."""
    positive = slowdowns[slowdowns > 0]
    low, high = float(np.quantile(positive, 0.005, method="lower")), float(positive.max())
    edges = np.geomspace(low, high, _BINS + 1) if high > low * 1.001 else np.array([low, high])
    edges[0] = slowdowns.min()
    done, cut = (np.histogram(slowdowns[flags], edges)[0].tolist() for flags in (~censored, censored))
    return [
        {"from": start, "to": end, "successful": count, "censored": bounds}
        for start, end, count, bounds in zip(edges.tolist(), edges[1:].tolist(), done, cut)
    ]


def _slow(selection: Selection, place: list[str]) -> list[dict[str, Any]]:
    """The places that are slow beyond chance, slowest first."""
    rows = selection.attempts.select("slowdown", "outcome", *selection.trace.place).filter(SUCCEEDED)
    rows = selection.trace.by_machine(rows).drop_nulls(place[-1])
    if rows.is_empty():
        return []
    places = numbered(rows, place)
    factors = slow_factors(rows["slowdown"].to_numpy(), places, np.ones(len(rows), bool))
    return (
        rows.filter(factors[places] > 1)
        .group_by(place, maintain_order=True)
        .agg(attempts=pl.len(), median_slowdown=pl.col("slowdown").median())
        .sort("median_slowdown", descending=True, maintain_order=True)
        .head(_LISTED_PLACES)
        .to_dicts()
    )


def size_correlation(selection: Selection) -> float | None:
    """The correlation of time with input size, both as logarithms. Near 1, the tail is data skew."""
    if not selection.trace.has("size"):
        return None
    sized = selection.attempts.filter(SUCCEEDED, pl.col("size") > 0, pl.col("slowdown") > 0)
    if len(sized) < 10 or sized["size"].n_unique() < 2 or len(selection.groups) > 1:
        return None
    correlation = sized.select(pl.corr(pl.col("size").log(), pl.col("slowdown").log()).fill_nan(None)).item()
    return None if correlation is None else float(correlation)
