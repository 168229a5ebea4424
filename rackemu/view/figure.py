"""Laying out figures for a paper's column or for a screen, and writing them."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rackemu.errors import InputError
from rackemu.figure import HeatMap, Panel
from rackemu.names import printable
from rackemu.outputs import Outputs

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.legend import Legend as Key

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
        """About how many fit across its axes."""
        return int(self.width_inches * 72 / (0.56 * self.font_points)) - _MARGIN_CHARACTERS


COLUMN, SCREEN = Size(3.3, 2.2, 8), Size(6.4, 4.2, 10)
_BOTH_COLUMNS = Size(6.6, 3.2, 8)
_MARGIN_CHARACTERS = 12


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
    from rackemu.view.paper_figure import PaperFigure, ignoring_missing_glyphs

    has_map = any(isinstance(panel, HeatMap) for panel in panels)
    size, columns = (_BOTH_COLUMNS, 1) if has_map else (size, min(2, len(panels)))
    rows, points = -(-len(panels) // columns), size.font_points
    titles = [_wrapped(printable(panel.title), size.characters) for panel in panels]
    legend: Legend = {}
    with rc_context({"font.size": points, "axes.titlesize": points}), ignoring_missing_glyphs():
        figure = PaperFigure(layout="constrained")
        for number, (panel, title) in enumerate(zip(panels, titles), 1):
            axes = figure.add_subplot(rows, columns, number)
            axes.tick_params(which="both", labelsize=points)  # also for ticks that are made later
            axes.spines[["top", "right"]].set_visible(has_map)
            axes.set_title(title, parse_math=False)
            legend |= draw(axes, panel)
        width_inches = columns * size.width_inches
        legend_inches = _add_legend_below(figure, legend, width_inches, columns * size.characters)
    title_inches = max(len(title.splitlines()) for title in titles) * size.line_inches
    figure.set_size_inches(width_inches, rows * (size.height_inches + title_inches) + legend_inches)
    return figure


def draw_on(axes: "Axes", panel: Panel) -> "Figure":
    """The user's own axes keep their size, fonts and title."""
    from rackemu.view.panels import draw

    if legend := draw(axes, panel):
        _add_legend(axes, legend, COLUMN.characters)
    return axes.figure.figure  # past any subfigure


def _add_legend_below(figure: "Figure", legend: "Legend", width_inches: float, characters: int) -> float:
    """In as few rows as fit. Gives its height in inches."""
    for columns in sorted({-(-len(legend) // rows) for rows in range(1, len(legend) + 1)}, reverse=True):
        drawn = _add_legend(
            figure, legend, characters, loc="outside lower center", ncols=columns, frameon=False
        )
        width, height = (pixels / figure.dpi for pixels in drawn.get_window_extent().size)
        if width <= width_inches or columns == 1:
            return height
        drawn.remove()
    return 0.0


def _add_legend(owner: "Axes | Figure", legend: "Legend", characters: int, **placement: Any) -> "Key":
    placement |= {"handlelength": 2.6, "handletextpad": 0.5, "columnspacing": 1.0, "labelspacing": 0.3}
    # Labels are set afterwards, because matplotlib drops those that start with an underscore.
    drawn = owner.legend(list(legend.values()), ["-"] * len(legend), **placement)
    for text, (label, _) in zip(drawn.get_texts(), legend):
        text.set(text=_filled(label, characters), parse_math=False)
    return drawn


def _wrapped(title: str, width: int) -> str:
    """A long title breaks after its colon first."""
    lines = title.replace(": ", ":\n", len(title) > width).split("\n")
    return "\n".join(_filled(line, width) for line in lines)


def _filled(text: str, width: int) -> str:
    """It does not break around an equals sign."""
    return textwrap.fill(text.replace(" = ", "\xa0=\xa0"), width).replace("\xa0", " ")
