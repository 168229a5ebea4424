"""Drawing figures into a file."""

import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from rackemu.errors import InputError
from rackemu.figure import HeatMap, Panel, Plot
from rackemu.outputs import Outputs
from rackemu.view.terminal import plain

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

FORMATS = (".png", ".svg", ".pdf")
# Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_MARKERS = "osD^vPX"
_LINES = {"line": "-", "dashed": "--", "dotted": ":", "steps": "-", "points": "none", "joined": "-"}
_PANEL_INCHES = (6.4, 4.8)
_TITLE_WIDTH = 64


def figure_file(path: Path) -> Outputs:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: a figure's name must end in {', '.join(FORMATS)}")
    return Outputs.named(path, "figure")


def save_figure(path: Path, *panels: Panel, columns: int = 2) -> None:
    """Draws the panels side by side, in the format that the path's suffix names."""
    from matplotlib.figure import Figure

    columns = min(columns, len(panels))
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(_PANEL_INCHES[0] * columns, _PANEL_INCHES[1] * rows), layout="constrained")
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.set_title(_wrapped(_visible(panel.title)), parse_math=False, fontsize=11)
        axes.set_xlabel(_visible(panel.x_label), parse_math=False)
        axes.set_ylabel(_visible(panel.y_label), parse_math=False)
        if isinstance(panel, Plot):
            _draw_plot(axes, panel)
        else:
            _draw_heat_map(axes, panel)
        if panel.x_ticks:
            _name_ticks(axes.xaxis, panel.x_ticks)
            if sum(map(len, panel.x_ticks)) > 55:
                for label in axes.get_xticklabels():
                    label.set(rotation=30, horizontalalignment="right")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the box in its place says so
        figure.savefig(path, dpi=150)


def _draw_plot(axes: "Axes", plot: Plot) -> None:
    axes.set_xscale("log" if plot.log_x else "linear")
    axes.set_yscale("log" if plot.log_y else "linear")
    entries: list[tuple[Artist, str]] = []
    for position, series in enumerate(plot.series):
        number = position if series.colour is None else series.colour
        colour, x = _colour(number), _floats(series.x)
        (line,) = axes.plot(
            x,
            _floats(series.y),
            color=colour,
            linestyle=_LINES[series.style],
            drawstyle="steps-post" if series.style == "steps" else "default",
            marker=_MARKERS[number % len(_MARKERS)] if series.style in ("points", "joined") else "",
            markersize=4.5,
        )
        if series.interval:
            axes.vlines(x, *map(_floats, series.interval), color=colour, linewidth=1)
        if series.label:
            entries.append((line, series.label))
    if plot.y_range:
        axes.set_ylim(*plot.y_range)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    _add_legend(axes, entries)


def _draw_heat_map(axes: "Axes", heat: HeatMap) -> None:
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    values = np.ma.masked_invalid(_floats(heat.values))
    image = axes.imshow(values, origin="lower", aspect="auto", interpolation="nearest")
    if heat.categories:
        colours = [_colour(number) for number in range(len(heat.categories))]
        image.set(cmap=ListedColormap(colours), clim=(-0.5, len(colours) - 0.5))
        entries = [(Patch(color=colour), name) for colour, name in zip(colours, heat.categories)]
        _add_legend(axes, entries, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    else:
        axes.figure.colorbar(image, ax=axes).set_label(_visible(heat.value_label), parse_math=False)
    _name_ticks(axes.yaxis, heat.y_ticks)
    shades = np.asarray(image.to_rgba(values))
    for row, texts in enumerate(heat.cell_text):
        for column, text in enumerate(texts):
            red, green, blue, opacity = shades[row, column]
            ink = "white" if opacity and 0.3 * red + 0.6 * green + 0.1 * blue < 0.55 else "black"
            lines = "\n".join(map(_visible, text.split("\n")))
            axes.text(column, row, lines, color=ink, ha="center", va="center", fontsize=8, parse_math=False)


def _add_legend(axes: "Axes", entries: Sequence[tuple["Artist", str]], **placement: Any) -> None:
    if not entries:
        return
    # Labels are set afterwards, because matplotlib drops those that start with an underscore.
    legend = axes.legend([handle for handle, _ in entries], ["-"] * len(entries), fontsize=8, **placement)
    for text, (_, label) in zip(legend.get_texts(), entries):
        text.set(text=_visible(label), parse_math=False)


def _name_ticks(axis: Any, names: Sequence[str]) -> None:
    shown = range(0, len(names), -(-len(names) // 20))
    axis.set_ticks(shown, [_visible(names[at]) for at in shown], parse_math=False)


def _colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def _floats(values: ArrayLike) -> Any:
    return np.asarray(values, dtype=float)


def _wrapped(title: str) -> str:
    """A long title breaks after its colon first."""
    lines = title.replace(": ", ":\n", len(title) > _TITLE_WIDTH).split("\n")
    return "\n".join(textwrap.fill(line, _TITLE_WIDTH) for line in lines)


def _visible(text: str) -> str:
    """Control characters are spelled out: they would make an SVG file invalid."""
    return plain(text).plain
