"""Laying out figures for a paper's column or for a screen, and writing them."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rackemu.errors import InputError
from rackemu.figure import HeatMap, Panel
from rackemu.names import printable
from rackemu.outputs import Outputs

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from rackemu.view.panels import Legend

FORMATS = (".png", ".svg", ".pdf")


class Size(NamedTuple):
    """Of one panel."""

    width_inches: float
    height_inches: float
    font_points: float

    @property
    def line_inches(self) -> float:
        return 1.4 * self.font_points / 72

    @property
    def characters(self) -> int:
        """About how many fit across it."""
        return int(self.width_inches * 72 / (0.56 * self.font_points))


COLUMN, SCREEN = Size(3.3, 2.2, 8), Size(6.4, 4.2, 10)
_BOTH_COLUMNS = Size(6.6, 3.2, 8)
_HANDLE_CHARACTERS, _MARGIN_CHARACTERS = 7, 10


def figure_file(path: Path) -> Outputs:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: a figure's name must end in {', '.join(FORMATS)}")
    return Outputs.named(path, "figure")


def save_figure(path: Path, *panels: Panel, size: Size = COLUMN) -> None:
    """In the format that the path's suffix names."""
    figure_of(panels, size).savefig(path)


def figure_of(panels: Sequence[Panel], size: Size = COLUMN) -> "Figure":
    """Two panels to a row, over one legend. A heat map takes a whole row."""
    from matplotlib import rc_context

    from rackemu.view.panels import draw
    from rackemu.view.paper_figure import PaperFigure

    has_map = any(isinstance(panel, HeatMap) for panel in panels)
    size, columns = (_BOTH_COLUMNS, 1) if has_map else (size, min(2, len(panels)))
    rows, points = -(-len(panels) // columns), size.font_points
    titles = [_wrapped(printable(panel.title), size.characters - _MARGIN_CHARACTERS) for panel in panels]
    legend: Legend = {}
    with rc_context({"font.size": points, "axes.titlesize": points}):
        figure = PaperFigure(layout="constrained")
        for number, (panel, title) in enumerate(zip(panels, titles), 1):
            axes = figure.add_subplot(rows, columns, number)
            axes.tick_params(which="both", labelsize=points)  # also for ticks that are made later
            axes.spines[["top", "right"]].set_visible(has_map)
            axes.set_title(title, parse_math=False)
            legend |= draw(axes, panel)
        across = _legend_columns(legend, columns * size.characters)
        _add_legend(figure, legend, loc="outside lower center", ncols=across, frameon=False)
    lines = rows * max(len(title.splitlines()) for title in titles) + -(-len(legend) // across)
    figure.set_size_inches(columns * size.width_inches, rows * size.height_inches + lines * size.line_inches)
    return figure


def draw_on(axes: "Axes", panel: Panel) -> "Figure":
    """The user's own axes keep their size, fonts and title."""
    from rackemu.view.panels import draw

    _add_legend(axes, draw(axes, panel))
    return axes.figure.figure  # past any subfigure


def _add_legend(owner: "Axes | Figure", legend: "Legend", **placement: Any) -> None:
    if not legend:
        return
    placement |= {"handlelength": 2.6, "handletextpad": 0.5, "columnspacing": 1.0, "labelspacing": 0.3}
    # Labels are set afterwards, because matplotlib drops those that start with an underscore.
    drawn = owner.legend(list(legend.values()), ["-"] * len(legend), **placement)
    for text, (label, _) in zip(drawn.get_texts(), legend):
        text.set(text=label, parse_math=False)


def _legend_columns(legend: "Legend", characters: int) -> int:
    """The fewest that give as few rows as fit."""
    widths = [len(label) + _HANDLE_CHARACTERS for label, _ in legend]
    for rows in range(1, len(widths)):
        columns = np.array_split(widths, -(-len(widths) // rows))
        if sum(map(max, columns)) <= characters:
            return len(columns)
    return 1


def _wrapped(title: str, width: int) -> str:
    """A long title breaks after its colon first."""
    lines = title.replace(": ", ":\n", len(title) > width).split("\n")
    return "\n".join(textwrap.fill(line, width) for line in lines)
