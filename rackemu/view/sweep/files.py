"""What `sweep --save` writes: the document, a tidy CSV file and plots."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rackemu.figure import HeatMap, Plot, Series
from rackemu.files import write_text
from rackemu.outputs import Outputs
from rackemu.runs.result import SchemeResult
from rackemu.sweeps.sweeper import Sweep
from rackemu.timeline import PHASES
from rackemu.view.csvfile import write_csv
from rackemu.view.figure import save_figure
from rackemu.view.sweep.curves import Curves, curves, scheme_names, spelled

_MOST_PANELS = 12
_SCHEME_FIELDS = (
    *("kind", "workers", "redundancy", "trials", "completed"),
    *("results_needed", "cross_rack_bytes", "wasted_work", "max_error"),
)
_COLUMNS = (
    *("scheme", "mean_s", "ci95_low_s", "ci95_high_s", "p50_s", "p99_s", "max_s", "speedup"),
    *(f"{phase}_s" for phase in PHASES),
    *_SCHEME_FIELDS,
    *("busiest_link", "busiest_link_use", "storage", "invalid"),
)


def sweep_files(folder: Path) -> Outputs:
    return Outputs(folder, ["sweep.json", "sweep.csv", "mean.png", "p99.png", "fastest.png"])


def save_sweep(sweep: Sweep, folder: Path) -> None:
    sweep = sweep.for_sharing()
    keys = [f"set.{key}" if key in _COLUMNS else key for key in sweep.axes]
    panels = curves(sweep)
    with sweep_files(folder).writing() as (document, rows, mean, p99, fastest):
        write_text(document, json.dumps(sweep.to_json(), allow_nan=False, default=str))
        write_csv(rows, [*keys, *_COLUMNS], _rows(sweep))
        for statistic, picture in (("mean", mean), ("p99", p99)):
            plots = [_plot(panel, statistic) for panel in panels[:_MOST_PANELS]]
            save_figure(picture, *plots, columns=2 if len(plots) in (2, 4) else 3)
        if len(panels) > 1:
            save_figure(fastest, _winners(panels, scheme_names(sweep.points)))


def _rows(sweep: Sweep) -> Iterator[list[Any]]:
    for point in sweep.points:
        settings = [
            value if type(value) in (int, float) else spelled(value) for value in point.settings.values()
        ]
        for cells in map(_cells, point.result.schemes) if point.result else [[None] * (len(_COLUMNS) - 1)]:
            yield [*settings, *cells, point.error]


def _cells(scheme: SchemeResult) -> list[Any]:
    total, link = scheme.total_s, scheme.busiest_link
    return [
        *(scheme.name, total.mean, *(total.ci95 or (None, None)), total.p50, total.p99, total.max),
        scheme.speedup and scheme.speedup.ratio,
        *scheme.phases_s.values(),
        *(getattr(scheme, field) for field in _SCHEME_FIELDS),
        *((link.name, link.use) if link else (None, None)),
        scheme.storage,
    ]


def _plot(panel: Curves, statistic: str) -> Plot:
    series, known = [], []
    for name, schemes in panel.schemes.items():
        times_s = [getattr(scheme.total_s, statistic) if scheme else None for scheme in schemes]
        known += [time_s for time_s in times_s if time_s is not None]
        low, high = zip(*((scheme and scheme.total_s.ci95) or (math.nan,) * 2 for scheme in schemes))
        interval = (low, high) if statistic == "mean" else None
        series.append(Series(name, range(len(times_s)), np.array(times_s, float), "joined", interval))
    is_log = bool(known) and max(known) > 10 * min(known) > 0
    return Plot(
        panel.held, panel.key, f"{statistic} total time (s)", series, log_y=is_log, x_ticks=panel.ticks
    )


def _winners(panels: list[Curves], names: list[str]) -> HeatMap:
    def winner(schemes: tuple[SchemeResult | None, ...]) -> float:
        best = min((s for s in schemes if s and s.completed), key=lambda s: s.rank, default=None)
        return names.index(best.name) if best else math.nan

    values = [list(map(winner, zip(*panel.schemes.values()))) for panel in panels]
    held = [panel.held for panel in panels]
    return HeatMap("The fastest scheme", panels[0].key, "", panels[0].ticks, held, values, categories=names)
