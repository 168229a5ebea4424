"""The figures of a scheme that can go on an axis, and plots of one against another."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rackemu.errors import InputError, suggestion
from rackemu.figure import Plot, Series
from rackemu.runs.evidence import TRIALS_FOR_P99
from rackemu.runs.result import Result, SchemeResult
from rackemu.runs.statistics import Interval, percentile_interval
from rackemu.units import SIZE, TIME, Dimension

WIDE_SPREAD = 10
"""Figures that differ by more than this factor get a logarithmic axis."""


class Entry(NamedTuple):
    """A scheme's figures, with the run that they are from."""

    scheme: SchemeResult
    result: Result

    @property
    def has_independent_trials(self) -> bool:
        return not _links_trials(self.result.scenario)


@dataclass(frozen=True)
class Measure:
    label: str
    value: Callable[[SchemeResult], float | None]
    dimension: Dimension | None = None
    interval: Callable[[Entry], Interval | None] = lambda _: None
    if_missing: str = "No trial completed."

    def values(self, entries: Iterable[Entry | None]) -> list[float]:
        found = (entry and self.value(entry.scheme) for entry in entries)
        return [math.nan if value is None else value for value in found]

    def scaled_for(self, values: Iterable[float]) -> tuple[str, float]:
        """The axis' label, and the size of the unit in it."""
        if not self.dimension:
            return self.label, 1.0
        unit, size = unit_for(self.dimension, max(filter(math.isfinite, values), default=0.0))
        return f"{self.label} ({unit})", size


def _percentile_interval(share: float) -> Callable[[Entry], Interval | None]:
    def interval(entry: Entry) -> Interval | None:
        samples_s = np.array(entry.scheme.samples_s, float)
        return percentile_interval(samples_s, share, len(samples_s)) if entry.has_independent_trials else None

    return interval


MEASURES = {
    "mean": Measure("mean total time", lambda s: s.total_s.mean, TIME, lambda e: e.scheme.total_s.ci95),
    "p50": Measure(
        "median total time",
        lambda s: s.total_s.p50,
        TIME,
        _percentile_interval(0.5),
        "There is no median, because half of the trials or more failed.",
    ),
    "p99": Measure(
        "p99 total time",
        lambda s: s.total_s.p99,
        TIME,
        _percentile_interval(0.99),
        f"A p99 needs {TRIALS_FOR_P99} independent trials, and 99% of them must complete.",
    ),
    "speedup": Measure(
        "speed-up over the first scheme",
        lambda s: s.speedup.ratio if s.speedup else None,
        interval=lambda e: e.scheme.speedup.ci95 if e.scheme.speedup else None,
    ),
    "workers": Measure("workers N", lambda s: s.workers),
    "redundancy": Measure("redundancy N/K", lambda s: s.redundancy),
    "work": Measure("planned work / job size", lambda s: s.redundancy),
    "wasted": Measure("wasted work (%)", lambda s: 100 * s.wasted_work),
    "storage": Measure(
        "storage / matrix size",
        lambda s: s.storage,
        if_missing="This run has no figures for storage.",
    ),
    "traffic": Measure("cross-rack traffic", lambda s: s.cross_rack_bytes, SIZE),
}


class Scale(NamedTuple):
    """A horizontal axis."""

    label: str
    is_log: bool = False
    ticks: Sequence[str] = ()
    marks: Sequence[float] = ()


class Line(NamedTuple):
    label: str
    number: int
    """Chooses its colour, marker and dashes."""
    x: Sequence[float]
    entries: Sequence[Entry | None]


def usual_y(x: str) -> str:
    return "work" if x == "traffic" else "mean"


def measure_named(name: str) -> Measure:
    if name not in MEASURES:
        raise InputError(f'there is no measure "{name}"; {suggestion(str(name), MEASURES)}')
    return MEASURES[name]


def unit_for(dimension: Dimension, amount: float) -> tuple[str, float]:
    unit = dimension.show(amount).split()[1]
    return unit, dimension.shown_in[unit]


def is_spread(values: Iterable[float]) -> bool:
    known = list(filter(math.isfinite, values))
    return bool(known) and max(known) > WIDE_SPREAD * min(known) > 0


def measure_plots(panels: Mapping[str, Sequence[Line]], scale: Scale, y: Measure) -> list[Plot]:
    """A plot for each title, all on one scale. Times start at zero, lest noise look like an effect."""
    entries = [entry for lines in panels.values() for line in lines for entry in line.entries if entry]
    values = list(filter(math.isfinite, y.values(entries)))
    (y_label, size), is_log = y.scaled_for(values), is_spread(values)
    values += [end for entry in entries for end in y.interval(entry) or () if end and y.value(entry.scheme)]
    lowest = 0 if y.dimension and not is_log else min(values, default=0)
    return [
        Plot(
            title,
            scale.label,
            y_label,
            [_series(line, y, size) for line in lines],
            log_x=scale.is_log,
            log_y=is_log,
            x_ticks=scale.ticks,
            x_marks=scale.marks,
            y_covers=(lowest / size, max(values) / size) if values else (),
            if_empty=f"There are no figures for {scale.label}." if values else y.if_missing,
        )
        for title, lines in panels.items()
    ]


def _series(line: Line, y: Measure, size: float) -> Series:
    order = np.argsort(line.x, kind="stable")
    entries = [line.entries[place] for place in order]
    values = np.divide(y.values(entries), size)
    ends = np.array([(entry and y.interval(entry)) or (math.nan, math.nan) for entry in entries]) / size
    ends[np.isnan(values)] = math.nan
    return Series(
        line.label,
        np.take(line.x, order),
        values,
        "joined" if len(set(line.x)) > 1 else "points",
        (ends[:, 0], ends[:, 1]),
        line.number,
        incomplete=[bool(entry and entry.scheme.completed < entry.scheme.trials) for entry in entries],
    )


def _links_trials(table: Any) -> bool:
    """Bursts carry over from trial to trial, and a trace may be replayed in rounds, which repeat."""
    if isinstance(table, list):
        return any(map(_links_trials, table))
    if not isinstance(table, dict):
        return False
    may_be_rounds = "trace" in table and table.get("sample", "rounds") == "rounds"
    parts = (part for key, part in table.items() if key not in ("stage", "sweep"))
    return may_be_rounds or table.get("burst", 1) != 1 or any(map(_links_trials, parts))
