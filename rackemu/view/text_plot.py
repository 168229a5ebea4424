"""A small line plot made of characters."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from string import ascii_lowercase

from rich.cells import cell_len
from rich.text import Text

from rackemu.units import show_time
from rackemu.view.terminal import plain

_HEIGHT, _WIDEST, _MARGIN = 11, 100, 9
_STYLES = ("blue", "red", "green", "magenta", "yellow", "cyan")


def text_plot(
    ticks: Mapping[str, float], series: Mapping[str, Sequence[float | None]], width: int
) -> list[Text]:
    """Times against ticks, each from 0 to 1. A letter marks each series, and * marks several at once."""
    times_s = [time_s for values in series.values() for time_s in values if time_s is not None]
    if not times_s or len(ticks) < 2:
        return []
    low, high = min(times_s), max(times_s)
    is_log = high > 10 * low > 0
    # An axis from zero keeps noise from looking like an effect.
    low, high = (math.log(low), math.log(high)) if is_log else (0.0, high or 1.0)
    span = max(min(width, _WIDEST) - _MARGIN - 4, 10)
    columns = [round(place * (span - 1)) for place in ticks.values()]

    def height(time_s: float) -> float:
        return ((math.log(time_s) if is_log else time_s) - low) / (high - low) * (_HEIGHT - 1)

    dots: dict[tuple[int, int], tuple[str, str]] = {}
    marks: dict[tuple[int, int], tuple[str, str]] = {}
    legend = Text()
    for number, (name, values) in enumerate(series.items()):
        letter, style = ascii_lowercase[number % 26], _STYLES[number % len(_STYLES)]
        legend.append(f"{letter} ", f"bold {style}").append(plain(f"{name}   "))
        drawn = [(column, height(value)) for column, value in zip(columns, values) if value is not None]
        for (left, start), (right, end) in pairwise(drawn):
            for column in range(left + 2, right - 1, 2):
                dots[round(start + (end - start) * (column - left) / (right - left)), column] = ".", style
        for column, row in drawn:
            mark = letter, f"bold {style}"
            if marks.setdefault((round(row), column), mark) != mark:
                marks[round(row), column] = "*", "bold"

    lines, cells = [], dots | marks
    for row in reversed(range(_HEIGHT)):
        level = low + (high - low) * row / (_HEIGHT - 1)
        label = "" if row % 5 else show_time(math.exp(level) if is_log else level) if level or is_log else "0"
        body = (cells.get((row, column), " ") for column in range(span))
        lines.append(Text.assemble((f"{label:>{_MARGIN}} | ", "dim"), *body))
        lines[-1].rstrip()
    if any(letter == "*" for letter, _ in marks.values()):
        legend.append("* ", "bold").append("several schemes   ")
    legend.append("log scale" if is_log else "", "dim").rstrip()
    return [*lines, _tick_line(list(ticks), columns), legend]


def _tick_line(ticks: Sequence[str], columns: Sequence[int]) -> Text:
    line, end = "", _MARGIN + 4 + columns[-1]
    for tick, column in zip(ticks, columns):
        tick = plain(tick).plain[:24]
        start = min(_MARGIN + 3 + column - cell_len(tick) // 2, end - cell_len(tick))
        if start > cell_len(line) or not line:
            line += " " * (start - cell_len(line)) + tick
    return Text(line, "dim")
