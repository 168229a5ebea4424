"""The plots of a result, for the report, notebooks and papers."""

from collections.abc import Sequence
from dataclasses import replace
from io import StringIO

import numpy as np

from rackemu.arrays import Floats, Ints
from rackemu.errors import InputError, suggestion
from rackemu.figure import Plot, Series
from rackemu.runs.result import Result
from rackemu.timeline import Timeline
from rackemu.units import TIME
from rackemu.view.export.measures import (
    MEASURES,
    Entry,
    Line,
    Scale,
    is_spread,
    measure_named,
    measure_plots,
    unit_for,
    usual_y,
)
from rackemu.view.figure import SCREEN, figure_of

_MOST_POINTS = 1000


def result_plot(result: Result, kind: str, y: str | None = None) -> Plot:
    """The `"ccdf"` or `"cdf"`, or a point for each scheme with the measure `kind` on the horizontal axis."""
    if kind in ("ccdf", "cdf"):
        if y is not None:
            raise InputError(
                f'a {kind} takes no y; to plot "{y}", give a measure for x, such as "redundancy"'
            )
        return ccdf_plot(result) if kind == "ccdf" else replace(latency_plot(result), title="")
    if kind not in MEASURES:
        raise InputError(f'there is no figure "{kind}"; {suggestion(str(kind), ["ccdf", "cdf", *MEASURES])}')
    entries = [Entry(scheme, result) for scheme in result.schemes]
    values = MEASURES[kind].values(entries)
    label, size = MEASURES[kind].scaled_for(values)
    lines = [
        Line(entry.scheme.name, number, [value / size], [entry])
        for number, (entry, value) in enumerate(zip(entries, values))
    ]
    return measure_plots({"": lines}, Scale(label, is_spread(values)), measure_named(y or usual_y(kind)))[0]


def ccdf_plot(result: Result) -> Plot:
    """A failed trial never ends, so a scheme's curve levels off at the share of those."""
    totals_s = [np.sort([s for s in scheme.samples_s if s is not None]) for scheme in result.schemes]
    every_s = np.concatenate(totals_s)
    first_s, last_s = (every_s.min(), every_s.max()) if len(every_s) else (0.0, 1.0)
    unit, unit_s = unit_for(TIME, last_s)
    series = []
    for scheme, done_s in zip(result.schemes, totals_s):
        ranks = _ranks_to_draw(len(done_s))
        x, later = [first_s, *done_s[ranks - 1]], [scheme.trials, *(scheme.trials - ranks)]
        if later[-1]:
            x, later = [*x, last_s], [*later, later[-1]]
        has_band = scheme.trials > 1 and Entry(scheme, result).has_independent_trials
        band = _share_interval(np.array(later), scheme.trials) if has_band else None
        series.append(
            Series(scheme.name, np.divide(x, unit_s), np.divide(later, scheme.trials), "steps", band)
        )
    y_range = 0.7 / max(10, *(scheme.trials for scheme in result.schemes)), 1.3
    labels = f"time t ({unit})", "P(total time > t)"
    return Plot("", *labels, series, is_spread([first_s, last_s]), log_y=True, y_range=y_range)


def _ranks_to_draw(count: int) -> Ints:
    """From 1. Evenly spread, and all of the slowest, which a logarithmic axis sets far apart."""
    from_the_end = np.geomspace(1, max(count, 1), min(count, _MOST_POINTS))
    return np.union1d(_even_ranks(count), count + 1 - from_the_end.round().astype(int))


def _even_ranks(count: int) -> Ints:
    return np.unique(np.linspace(1, count, min(count, _MOST_POINTS)).round().astype(int))


def _share_interval(counts: Ints, trials: int) -> tuple[Floats, Floats]:
    """Clopper and Pearson's, at 95%."""
    from scipy.special import betaincinv

    low = np.where(counts > 0, betaincinv(counts, trials - counts + 1, 0.025), 0.0)
    return low, np.where(counts < trials, betaincinv(counts + 1, trials - counts, 0.975), 1.0)


def latency_plot(result: Result) -> Plot:
    """A scheme's curve stops short of 1 by the share of its trials that did not complete."""
    totals_s = [np.sort([s for s in scheme.samples_s if s is not None]) for scheme in result.schemes]
    every_s = np.concatenate(totals_s)
    shortest_s, longest_s = every_s.min(initial=np.inf), every_s.max(initial=0)
    unit, unit_s = unit_for(TIME, longest_s)
    series = []
    for scheme, done_s in zip(result.schemes, totals_s):
        ranks = _even_ranks(len(done_s))
        x = [*done_s[:1], *done_s[ranks - 1], longest_s]
        y = [*[0] * len(done_s[:1]), *ranks, len(done_s)]
        series.append(Series(scheme.name, np.divide(x, unit_s), np.divide(y, scheme.trials), "steps"))
    is_log = is_spread([shortest_s, longest_s])
    labels = f"total time ({unit})", "share of trials finished"
    return Plot("How soon the job is done", *labels, series, log_x=is_log, y_range=(-0.02, 1.02))


def uplink_plot(timelines: Sequence[Timeline]) -> Plot:
    unit, unit_s = unit_for(TIME, max(timeline.end_s for timeline in timelines))
    series = [
        Series(
            timeline.scheme,
            np.append(0, timeline.sampled_s) / unit_s,
            np.append(100 * timeline.uplink_use.max(axis=(1, 2), initial=0), 0),
            "steps",
        )
        for timeline in timelines
    ]
    return Plot(
        "The busiest uplink", f"time ({unit})", "share of its rate in use (%)", series, y_range=(-2, 102)
    )


def svg_of(plot: Plot) -> str:
    """Its text stays text, so the browser's fonts draw the scripts that matplotlib's lack."""
    from matplotlib import rc_context

    with rc_context({"svg.fonttype": "none"}):
        figure_of([plot], SCREEN).savefig(text := StringIO(), format="svg")
    return text.getvalue()
