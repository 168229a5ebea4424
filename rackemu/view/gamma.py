"""Curves of the multicast cost γ(m)."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from rich.console import Group, RenderableType
from rich.text import Text

from rackemu.figure import Plot, Series
from rackemu.runs.result import Gamma
from rackemu.units import show_bytes
from rackemu.view.comparison import Sheet, table
from rackemu.view.figure import figure_file, save_figure

Curves = Mapping[str, Sequence[Gamma]]


def gamma_chart(curves: Curves, width: int, ascii_only: bool) -> RenderableType:
    """A table whose cells are also bars, on one logarithmic scale."""
    points = next(iter(curves.values()))
    largest = max(point.gamma or 1.0 for curve in curves.values() for point in curve)
    digits = max(len(_figure(point.gamma)) for curve in curves.values() for point in curve)
    bar = max(1, min(12, (width - 12) // len(curves) - digits - 3))

    def cell(gamma: float | None) -> str:
        eighths = round(8 * bar * math.log(max(gamma or 1, 1)) / math.log(max(largest, 2)))
        drawn = (
            "#" * round(eighths / 8) if ascii_only else "█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip()
        )
        return f"{_figure(gamma):>{digits}} {drawn:<{bar}}"

    rows = [[f"{row[0].receivers:,}", *(cell(point.gamma) for point in row)] for row in zip(*curves.values())]
    drawn = table(Sheet("Hosts (m)", list(curves), rows))
    for column in drawn.columns:
        column.justify = "left"
    caption = (
        f"How many times as long it takes the master to send {show_bytes(points[0].size_bytes)} to m hosts "
        "as to one. This is the multicast cost γ(m), and each column is one multicast strategy. "
        "The hosts are spread over the racks, and the bars are logarithmic."
    )
    return Group(Text(caption), "", drawn)


def save_gamma_plot(path: Path, curves: Curves) -> None:
    series = [
        Series(
            name, [point.receivers for point in curve], [point.gamma or math.nan for point in curve], "joined"
        )
        for name, curve in curves.items()
    ]
    y_label = "time to reach m hosts, relative to one: γ(m)"
    plot = Plot("Multicast cost", "receiving hosts, m", y_label, series, log_x=True, log_y=True)
    with figure_file(path).writing() as (scratch,):
        save_figure(scratch, plot)


def _figure(gamma: float | None) -> str:
    return "-" if gamma is None else f"{gamma:.3g}" if gamma < 100 else f"{gamma:.0f}"
