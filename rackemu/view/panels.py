"""Drawing one panel on matplotlib's axes. Series differ in marker or dashes too, for print in grey."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, NullLocator, StrMethodFormatter
from numpy.typing import ArrayLike

from rackemu.arrays import Floats
from rackemu.figure import HeatMap, Panel, Plot, Series
from rackemu.names import printable

Legend = dict[tuple[str, object], Artist]
"""By label and look, so that panels share the entries that are alike."""

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_MARKERS = "osD^vPX"
_DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (9, 2), (3, 1, 1, 1, 1, 1), (2.2, 2.8), (7, 1, 3, 1))
_MARKER_POINTS, _LINE_POINTS = 4.5, 1.1
_MOST_PLAIN_RATIO = 100
"""A logarithmic axis with a smaller range has too few powers of ten to be read by them."""
_INCOMPLETE = "hollow marker: some trials failed"


def draw(axes: Axes, panel: Panel) -> Legend:
    axes.set_xlabel(printable(panel.x_label), parse_math=False)
    axes.set_ylabel(textwrap.fill(printable(panel.y_label), 36), parse_math=False)
    legend = _draw_plot(axes, panel) if isinstance(panel, Plot) else _draw_heat_map(axes, panel)
    if panel.x_ticks:
        _name_ticks(axes.xaxis, panel.x_ticks)
        if len(panel.x_ticks) * max(map(len, panel.x_ticks)) > (40 if isinstance(panel, Plot) else 70):
            for label in axes.get_xticklabels():
                label.set(rotation=30, horizontalalignment="right", rotation_mode="anchor")
    return legend


def _draw_plot(axes: Axes, plot: Plot) -> Legend:
    _set_scales(axes, plot)
    legend: Legend = {}
    styles = [series.style for series in plot.series]
    for position, series in enumerate(plot.series):
        number = position if series.colour is None else series.colour
        dashes = _dashes(styles, position, number)
        line = _draw_series(axes, series, number, dashes)
        if series.label:
            legend[printable(series.label), (number, series.style, dashes)] = line
    if any(np.any(_hollow(series)) for series in plot.series):
        legend[_INCOMPLETE, None] = Line2D([], [], color="black", markerfacecolor="white", **_marker(0))
    if all(np.isnan(_floats(series.x) + _floats(series.y)).all() for series in plot.series):
        words = textwrap.fill(plot.if_empty, 32)
        axes.text(0.5, 0.5, words, ha="center", va="center", transform=axes.transAxes)
        axes.tick_params(which="both", length=0, labelbottom=False, labelleft=False)
        return {}
    _set_ticks_and_limits(axes, plot)
    axes.grid(color="0.9", linewidth=0.5)
    axes.set_axisbelow(True)
    return legend


def _dashes(styles: Sequence[str], position: int, number: int) -> tuple[float, ...]:
    earlier = styles[:position].count(styles[position])
    match styles[position]:
        case "dashed":
            return 3 + 3 * earlier, 1.5
        case "dotted":
            return 1, 1.2 + 2 * earlier
        case "joined" if "dashed" in styles:  # its markers tell it apart, and dashes mean something else
            return ()
    return _DASHES[(earlier if styles[position] == "line" else number) % len(_DASHES)]


def _draw_series(axes: Axes, series: Series, number: int, dashes: tuple[float, ...]) -> Line2D:
    colour, x, y = _colour(number), _floats(series.x), _floats(series.y)
    look = _marker(number) if series.style in ("points", "joined") else {}
    if series.style != "points":
        look["linestyle"] = 0, dashes
    look["markerfacecolor"] = to_rgba(colour, 0.75)  # so that one does not hide another
    look["drawstyle"] = "steps-post" if series.style == "steps" else "default"
    label = printable(series.label).replace("$", r"\$")  # for a legend that the user makes
    (line,) = axes.plot(x, y, color=colour, linewidth=_LINE_POINTS, label=label, **look)
    if np.any(hollow := _hollow(series)):
        axes.plot(x[hollow], y[hollow], color=colour, markerfacecolor="white", **_marker(number))
    if series.interval:
        low, high = map(_floats, series.interval)
        if series.style == "steps":
            axes.fill_between(x, low, high, step="post", color=colour, alpha=0.15, linewidth=0)
        elif not np.isnan(low).all():
            reach = (high - low) / 2
            axes.errorbar(x, low + reach, reach, fmt="none", color=colour, elinewidth=0.8, capsize=2)
    return line


def _set_scales(axes: Axes, plot: Plot) -> None:
    x = np.concatenate([[], *(_floats(series.x) for series in plot.series)])
    if plot.log_x and 0 in x:
        axes.set_xscale("symlog", linthresh=x[x > 0].min(), linscale=0.5)
    elif plot.log_x:
        axes.set_xscale("log")
    if plot.log_y:
        axes.set_yscale("log")


def _set_ticks_and_limits(axes: Axes, plot: Plot) -> None:
    if plot.y_range:
        axes.set_ylim(*plot.y_range)
    elif plot.y_covers:
        axes.update_datalim([(0, y) for y in plot.y_covers], updatex=False)
        axes.autoscale(axis="y")
        if 0 in plot.y_covers:
            axes.set_ylim(bottom=0, auto=None)
    for axis, (low, high) in ((axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim())):
        if axis.get_scale() == "log" and high < _MOST_PLAIN_RATIO * low and 1e-3 < low < high < 1e5:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axis.set_minor_formatter(NullFormatter())
    if plot.x_marks:
        axes.set_xticks(plot.x_marks)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_locator(NullLocator())


def _draw_heat_map(axes: Axes, heat: HeatMap) -> Legend:
    values = np.ma.masked_invalid(_floats(heat.values))
    image = axes.imshow(values, origin="lower", aspect="auto", interpolation="nearest")
    legend: Legend = {}
    if heat.categories:
        colours = [_colour(number) for number in range(len(heat.categories))]
        image.set(cmap=ListedColormap(colours), clim=(-0.5, len(colours) - 0.5))
        for number, name in enumerate(heat.categories):
            look = _marker(number)
            look |= {"markerfacecolor": "white", "markeredgecolor": "black"}
            if heat.cell_text:
                look["marker"] = ""
            rows, columns = np.nonzero(values.filled(-1) == number)
            axes.plot(columns, rows, **look)
            look |= {"linestyle": "-", "linewidth": 8, "solid_capstyle": "butt"}
            legend[printable(name), number] = Line2D([], [], color=colours[number], **look)
    else:
        axes.figure.colorbar(image, ax=axes).set_label(printable(heat.value_label), parse_math=False)
    _name_ticks(axes.yaxis, heat.y_ticks)
    shades = np.asarray(image.to_rgba(values))
    for row, texts in enumerate(heat.cell_text):
        for column, text in enumerate(texts):
            red, green, blue, opacity = shades[row, column]
            ink = "white" if opacity and 0.3 * red + 0.6 * green + 0.1 * blue < 0.55 else "black"
            lines = "\n".join(map(printable, text.split("\n")))
            axes.text(column, row, lines, color=ink, ha="center", va="center", parse_math=False)
    return legend


def _name_ticks(axis: Axis, names: Sequence[str]) -> None:
    shown = range(0, len(names), -(-len(names) // 16))
    labels = [textwrap.fill(printable(names[at]), 44) for at in shown]
    axis.set_ticks(shown, labels, parse_math=False)


def _hollow(series: Series) -> Any:
    return np.isfinite(_floats(series.y)) & (series.incomplete or False)


def _marker(number: int) -> dict[str, Any]:
    return {"marker": _MARKERS[number % len(_MARKERS)], "markersize": _MARKER_POINTS, "linestyle": "none"}


def _colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def _floats(values: ArrayLike) -> Floats:
    return np.asarray(values, dtype=float)
