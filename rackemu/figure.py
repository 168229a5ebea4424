"""Figures described as plain data. `rackemu.view` draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Series:
    label: str
    """An empty label stays out of the legend."""
    x: ArrayLike
    """Numbers, or with `Plot.x_ticks` positions among them."""
    y: ArrayLike
    """NaN and None leave a gap."""
    style: Literal["line", "dashed", "dotted", "steps", "points", "joined"] = "line"
    interval: tuple[ArrayLike, ArrayLike] | None = None
    """The low and high ends of error bars, or for steps of a band."""
    colour: int | None = None
    """Series with the same number share a colour and a marker. By default it is the series' position."""
    incomplete: Sequence[bool] = ()
    """The points at which some trials failed. Their markers are hollow."""


@dataclass(frozen=True)
class Plot:
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    log_x: bool = False
    log_y: bool = False
    x_ticks: Sequence[str] = ()
    """Names for x = 0, 1, 2, ..., where x is not a number."""
    y_range: tuple[float, float] | None = None
    x_marks: Sequence[float] = ()
    """Where a numeric x has its ticks, if not at round numbers."""
    y_covers: Sequence[float] = ()
    """Values that y must reach besides the series': zero, or those of the panels beside it."""
    if_empty: str = ""
    """Said in place of the series, if none has a point."""


@dataclass(frozen=True)
class HeatMap:
    title: str
    x_label: str
    y_label: str
    x_ticks: Sequence[str]
    y_ticks: Sequence[str]
    values: ArrayLike
    """One row for each of `y_ticks`, from the bottom up. NaN leaves a cell blank."""
    value_label: str = ""
    categories: Sequence[str] = ()
    """If given, the values are positions in this list, and a legend replaces the colour bar."""
    cell_text: Sequence[Sequence[str]] = ()


Panel = Plot | HeatMap
