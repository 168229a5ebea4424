"""One frame for a terminal: schemes above one another on one time axis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from rich.segment import Segment
from rich.style import Style

from rackemu.names import counted
from rackemu.timeline import Timeline
from rackemu.units import show_time
from rackemu.view.terminal import plain
from rackemu.view.timeline import captions
from rackemu.view.timeline.lanes import Lane, Layout, lay_out
from rackemu.view.timeline.palette import (
    FAINT,
    GOOD,
    LOOKS,
    MUTED,
    STRAGGLING_LEVELS,
    TO_ASCII,
    UPLINK,
    UPLINK_LEVELS,
    Activity,
    legend,
)
from rackemu.view.timeline.raster import Axis, Raster, rasterise

Line = list[Segment]
Place = tuple[int, Lane]
"""A scheme's position in the scene, and one of its lanes."""

_GLYPHS = np.array([LOOKS[kind].glyph for kind in Activity])
_COLOURS = np.array([LOOKS[kind].colour for kind in Activity], object)
_MARGIN, _BAR, _TICKS_APART = 12, 10, 11
_ABOVE_LANES = 2  # the heading and the axis
_ROOMY = 8
"""With this many lines a scheme, one of them is left blank."""


@dataclass(frozen=True)
class Scene:
    timelines: Sequence[Timeline]
    heading: str
    now_s: float
    start_s: float
    end_s: float
    scope: range | None = None
    """The workers in sight; by default, all."""
    critical: bool = False
    """Fades all but the critical path."""
    cursor: int | None = None
    """A position among the frame's `places`."""


class Frame(NamedTuple):
    lines: list[Line]
    places: dict[int, Place]
    """By line."""
    axis: Axis
    left: int
    """The column at which the axis starts."""


def draw(scene: Scene, width: int, height: int, ascii_only: bool = False, side: Sequence[Line] = ()) -> Frame:
    """Never wider or taller than asked. The lines of `side` go to the right of the lanes."""
    lanes_width = width - max((Segment.get_line_length(line) + 3 for line in side), default=0)
    key = _legend(scene.timelines, width)
    if height - _ABOVE_LANES - len(key) < len(scene.timelines):  # the schemes matter more
        key = []
    room = max(height - _ABOVE_LANES - len(key), 1)
    shown = scene.timelines[:room]
    each = room // len(shown)
    spaced, titled = each >= _ROOMY, each >= 2
    layout = lay_out(shown[0].rack_sizes, each - spaced - titled, scene.scope, shown[0].has_network)
    labels = [lane.label for lane in layout.lanes] if titled else [plain(t.scheme).plain for t in shown]
    left = min(max(map(len, labels)) + 2, width * 2 // 5)
    axis = Axis.over(scene.start_s, scene.end_s, max(lanes_width - left - _MARGIN, 3), spare=2)

    lines = [_heading(scene, len(scene.timelines) - len(shown), width), _ruler(scene, axis, left)]
    places: dict[int, Place] = {}
    for position, timeline in enumerate(shown):
        if spaced and position > 0:
            lines.append([])
        if titled:
            lines.append(_title(scene, timeline, lanes_width))
        notes = captions.margins(timeline, layout, scene.now_s)
        if not titled and captions.has_ended(timeline, scene.now_s):
            notes = [captions.Note(*captions.ending(timeline))]
        for lane, cells, note in zip(layout.lanes, _cells(scene, timeline, layout, axis), notes):
            chosen = len(places) == scene.cursor
            label = f"{' ▸'[chosen]}{lane.label if titled else labels[position]}"
            places[len(lines)] = position, lane
            lines.append(
                [
                    *fit([ink(label, "bold reverse" if chosen else MUTED)], left - 1, pad=True),
                    ink(" "),
                    *cells,
                    ink(f"{note.text:>{_MARGIN}}", note.colour),
                ]
            )
    lines += [[]] * (len(side) + _ABOVE_LANES - len(lines))
    for number, line in enumerate(side, _ABOVE_LANES):
        lines[number] = [*fit(lines[number], lanes_width, pad=True), ink("   "), *line]
    if spaced and len(lines) + len(key) < height:
        lines.append([])
    lines += key
    return Frame([fit(line, width, ascii_only) for line in lines[:height]], places, axis, left)


def ink(text: str, style: str = "") -> Segment:
    return Segment(text, Style.parse(style))


def fit(line: Line, width: int, ascii_only: bool = False, pad: bool = False) -> Line:
    if Segment.get_line_length(line) > width > 0:
        line = [*Segment.adjust_line_length(line, width - 1), ink("…", MUTED)]
    if ascii_only:
        line = [Segment(text.translate(TO_ASCII), style) for text, style, _ in line]
    return Segment.adjust_line_length(line, max(width, 0), pad=pad)


def runs(glyphs: Sequence[str], colours: Sequence[str]) -> Line:
    line, start = [], 0
    for colour, run in groupby(colours):
        stop = start + len(list(run))
        line.append(ink("".join(glyphs[start:stop]), colour))
        start = stop
    return line


def _cells(scene: Scene, timeline: Timeline, layout: Layout, axis: Axis) -> Iterator[Line]:
    raster = rasterise(timeline, layout, axis)
    glyphs, colours = _paint(raster, layout)
    if scene.critical:
        path = rasterise(timeline, layout, axis, critical_only=True)
        on_path = path.activity != Activity.IDLE
        glyphs[on_path] = _GLYPHS[path.activity[on_path]]
        colours = np.where(on_path, _COLOURS[path.activity], FAINT)
    if captions.has_ended(timeline, scene.now_s):
        line_at, colour = axis.column(np.float64(timeline.end_s)) + 1, captions.ending(timeline)[1]
        last_mark = np.flatnonzero(raster.activity.any(axis=0)).max(initial=-1)
        line_at = max(line_at, last_mark + 1) if timeline.end_s >= axis.start_s else -1
    else:
        line_at, colour = axis.column(np.float64(scene.now_s)), MUTED
        if timeline.end_s > scene.now_s and not scene.critical:
            colours[:, max(line_at, 0) :] = FAINT
    if 0 <= line_at < axis.columns:
        free = glyphs[:, line_at] == " "
        glyphs[free, line_at], colours[free, line_at] = "│", colour
    return map(runs, glyphs.tolist(), colours.tolist())


def _paint(raster: Raster, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    glyphs, colours = _GLYPHS[raster.activity], _COLOURS[raster.activity]
    late = raster.activity == Activity.STRAGGLING
    heights = np.ceil(np.sqrt(raster.level[late]) * len(STRAGGLING_LEVELS)).astype(int)
    glyphs[late] = np.array(list(STRAGGLING_LEVELS))[heights - 1]
    links = np.array([lane.kind == "uplink" for lane in layout.lanes])
    heights = np.ceil(raster.level[links] * (len(UPLINK_LEVELS) - 1) - 0.01).astype(int)
    glyphs[links], colours[links] = np.array(list(UPLINK_LEVELS))[heights], UPLINK
    return glyphs, colours


def _heading(scene: Scene, unseen: int, width: int) -> Line:
    clock = f"  {show_time(scene.now_s):>8}"
    heading = (f"no room for {counted(unseen, 'more scheme')} · " if unseen else "") + plain(
        scene.heading
    ).plain
    return [*fit([ink(heading, MUTED)], width - len(clock), pad=True), ink(clock, "bold")]


def _ruler(scene: Scene, axis: Axis, left: int) -> Line:
    glyphs, colours = ["─"] * axis.columns + [" "] * _MARGIN, [FAINT] * (axis.columns + _MARGIN)
    apart = _TICKS_APART
    while any(len(label) + 3 > apart for _, label in axis.ticks(apart)):  # deep zooms have long labels
        apart += 3
    for column, label in axis.ticks(apart):
        text = f"┬ {label} "
        glyphs[column : column + len(text)], colours[column : column + len(text)] = text, [MUTED] * len(text)
    now = axis.column(np.float64(scene.now_s))
    if scene.cursor is not None and 0 <= now < axis.columns:
        glyphs[now], colours[now] = ("▼", "bold") if glyphs[now] in "─┬ " else (glyphs[now], "bold reverse")
    return [ink(" " * left), *runs(glyphs, colours)]


def _title(scene: Scene, timeline: Timeline, width: int) -> Line:
    names = [plain(other.scheme) for other in scene.timelines]
    name = plain(timeline.scheme).plain
    line = [*fit([ink(name, "bold")], min(max(text.cell_len for text in names), 28), pad=True), ink("  ")]
    if len({other.trial for other in scene.timelines}) > 1:
        line.append(ink(f"trial {timeline.trial}  ", MUTED))
    if captions.has_ended(timeline, scene.now_s):
        ending, colour = captions.ending(timeline)
        line.append(ink(f"{ending:9}  ", f"bold {colour}"))
        room = width - Segment.get_line_length(line)
        return [*line, ink(captions.why(timeline, scene.timelines[0], scene.now_s, room))]
    share, words = captions.so_far(timeline, scene.now_s)
    filled = int(_BAR * share)
    return [*line, ink("▰" * filled, GOOD), ink("▱" * (_BAR - filled), FAINT), ink(f"  {words}", MUTED)]


def _legend(timelines: Sequence[Timeline], width: int) -> list[Line]:
    """On one line, or two where it must."""
    kinds = legend(timelines)
    gap = (width - sum(len(kind.name) + 2 for kind in kinds)) // (len(kinds) - 1)
    space = " " * min(gap if gap > 0 else 2, 3)
    lines = []
    for part in [kinds] if gap > 0 else [kinds[:4], kinds[4:]]:
        entries = ((ink(*LOOKS[kind]), ink(f" {kind.name.lower()}", MUTED), ink(space)) for kind in part)
        lines.append([segment for entry in entries for segment in entry][:-1])
    return lines
