"""The plots of a result, for the report and for notebooks."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from rackemu.figure import Plot, Series
from rackemu.runs.result import Result
from rackemu.timeline import Timeline
from rackemu.units import TIME
from rackemu.view.figure import save_figure

_MOST_POINTS = 1000
_WIDE_SPREAD = 30


def latency_plot(result: Result) -> Plot:
    """A scheme's curve stops short of 1 by the share of its trials that did not complete."""
    totals_s = [np.sort([s for s in scheme.samples_s if s is not None]) for scheme in result.schemes]
    every_s = np.concatenate(totals_s)
    shortest_s, longest_s = every_s.min(initial=np.inf), every_s.max(initial=0)
    unit, unit_s = _unit(longest_s)
    series = []
    for scheme, done_s in zip(result.schemes, totals_s):
        ranks = np.unique(np.linspace(1, len(done_s), min(len(done_s), _MOST_POINTS)).round().astype(int))
        x = [*done_s[:1], *done_s[ranks - 1], longest_s]
        y = [*[0] * len(done_s[:1]), *ranks, len(done_s)]
        series.append(Series(scheme.name, np.divide(x, unit_s), np.divide(y, scheme.trials), "steps"))
    is_spread = bool(longest_s > _WIDE_SPREAD * shortest_s > 0)
    labels = f"total time ({unit})", "share of trials done"
    return Plot("How soon the job is done", *labels, series, log_x=is_spread, y_range=(-0.02, 1.02))


def uplink_plot(timelines: Sequence[Timeline]) -> Plot:
    unit, unit_s = _unit(max(timeline.end_s for timeline in timelines))
    series = [
        Series(
            timeline.scheme,
            np.append(0, timeline.sampled_s) / unit_s,
            np.append(100 * timeline.uplink_use.max(axis=(1, 2), initial=0), 0),
            "steps",
        )
        for timeline in timelines
    ]
    return Plot("The busiest uplink", f"time ({unit})", "% of its rate in use", series, y_range=(-2, 102))


def svg_of(plot: Plot) -> str:
    """Its text stays text, so the browser's fonts draw the scripts that matplotlib's lack."""
    from matplotlib import rc_context

    with TemporaryDirectory() as folder, rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        save_figure(path := Path(folder, "plot.svg"), plot)
        return path.read_text(encoding="utf-8")


def _unit(time_s: float) -> tuple[str, float]:
    unit = TIME.show(time_s).split()[1]
    return unit, TIME.shown_in[unit]
