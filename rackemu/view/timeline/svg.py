"""The drawing as a picture, which has room for finer lanes and columns than a terminal."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby

import numpy as np

from rackemu.arrays import Floats
from rackemu.timeline import Timeline
from rackemu.view.terminal import plain
from rackemu.view.timeline import captions
from rackemu.view.timeline.lanes import Layout, lay_out, racks_label
from rackemu.view.timeline.palette import LOOKS, MUTED, UPLINK, Activity, legend
from rackemu.view.timeline.raster import Axis, rasterise

_OPENING = '<svg xmlns="http://www.w3.org/2000/svg" class="rackemu"'
_WIDTH, _PAD, _LEFT, _COLUMN, _COLUMNS = 920, 22, 100, 2, 364
_MOST_LANES, _NODES_HEIGHT, _OWN_HEIGHT = 56, 126, 12
_PAPER, _RULE, _INK = "#14161a", "#272b33", "#e6e6e6"
_TITLE_CHARACTERS = 112
_LEVELS = 10
_ROUNDS_APART = 3
"""In columns, on average."""
_FONTS = "system-ui, Helvetica, Arial, sans-serif"


def timeline_svg(timelines: Sequence[Timeline], heading: str) -> str:
    sizes = timelines[0].rack_sizes
    layout = lay_out(sizes, min(sum(sizes) + len(sizes) + 2, _MOST_LANES), None, timelines[0].has_network)
    axis = Axis.over(0.0, max(timeline.end_s for timeline in timelines), _COLUMNS, spare=4)
    tops, heights = _stack(layout)
    panel_height = tops[-1] + heights[-1] + 44
    bottom = 62 + panel_height * len(timelines)

    parts = [_text(_PAD, 27, heading, size=12), *_ruler(axis, bottom)]
    parts.append(_text(_WIDTH - _PAD, 27, "right margin: results received/needed", anchor="end"))
    for position, timeline in enumerate(timelines):
        parts += [
            f'<g transform="translate(0 {96 + position * panel_height:g})">',
            _title(timeline, timelines),
            *_labels(layout, tops, heights),
            *_margin(captions.margins(timeline, layout, np.inf), tops, heights),
            *_lanes(timeline, layout, axis, tops, heights),
            "</g>",
        ]
    x = _LEFT
    for kind in legend(timelines):
        parts += [
            _path(kind, _shape(kind, x, bottom + 14, 14, 10)),
            _text(x + 20, bottom + 23, kind.name.lower()),
        ]
        x += 44 + 6 * len(kind.name)
    height = bottom + 42
    root = f'viewBox="0 0 {_WIDTH} {height:g}" width="{_WIDTH}" role="img" font-family="{_FONTS}"'
    return "\n".join(
        [
            f"{_OPENING} {root}><title>{markup(heading)}</title>",
            f'<rect width="{_WIDTH}" height="{height:g}" rx="10" fill="{_PAPER}"/>',
            *parts,
            "</svg>\n",
        ]
    )


def markup(text: object) -> str:
    """Users' text, safe in SVG and HTML."""
    return escape(plain(text).plain)


def _stack(layout: Layout) -> tuple[list[float], list[float]]:
    """Each lane's top and height, with a gap before each rack."""
    thinnest = 5 if layout.lanes[1].workers else 3  # a whole rack needs room to taper
    node_height = min(max(_NODES_HEIGHT // sum(lane.kind == "nodes" for lane in layout.lanes), thinnest), 14)
    heights = [float(node_height if lane.kind == "nodes" else _OWN_HEIGHT) for lane in layout.lanes]
    tops, y = [], 0.0
    for lane, height in zip(layout.lanes, heights):
        tops.append(y := y + 2 * bool(lane.racks and not lane.workers))
        y += height
    return tops, heights


def _ruler(axis: Axis, bottom: float) -> Iterator[str]:
    for column, label in axis.ticks(36):
        x = _LEFT + column * _COLUMN
        yield f'<path d="M{x} 56V{bottom:g}" stroke="{_RULE}"/>{_text(x, 50, label, anchor="middle")}'


def _title(timeline: Timeline, timelines: Sequence[Timeline]) -> str:
    name, (ending, colour) = timeline.scheme[:40], captions.ending(timeline)
    trial = f"trial {timeline.trial} · " if len({other.trial for other in timelines}) > 1 else ""
    why = captions.why(timeline, timelines[0], np.inf, _TITLE_CHARACTERS - len(name + trial))
    return (
        f'<text x="{_PAD}" y="-10" font-size="14" font-weight="600" fill="{_INK}">{markup(name)}'
        f'<tspan dx="12" fill="{colour}">{ending}</tspan><tspan dx="12" font-size="12.5" font-weight="400">'
        f"{markup((trial + why).removesuffix(' · '))}</tspan></text>"
    )


def _labels(layout: Layout, tops: list[float], heights: list[float]) -> Iterator[str]:
    """As many as can be read."""
    free, last = -np.inf, tops[-1] + heights[-1] - 8
    for lane, top, height in zip(layout.lanes, tops, heights):
        y = top + height / 2 + 3.5
        label = (
            racks_label(lane.racks)
            if lane.kind == "nodes" and lane.racks
            else ("" if lane.kind == "nodes" else lane.label)
        )
        label_y = y + 6 * (lane.kind == "nodes" and not lane.workers and height < 6)
        if label and (lane.kind != "nodes" or free <= label_y <= last - 4):
            free = label_y + 11
            yield _text(_LEFT - 8, label_y, label, anchor="end")


def _margin(notes: list[captions.Note], tops: list[float], heights: list[float]) -> Iterator[str]:
    """As many as can be read, so the worst stragglers are placed first."""
    taken: list[float] = []
    for note, top, height in sorted(zip(notes, tops, heights), key=lambda entry: -entry[0].weight):
        y = top + height / 2 + 3.5
        if note.text and all(abs(y - other) >= 10 for other in taken):
            taken.append(y)
            yield _text(_WIDTH - _PAD, y, note.text, note.colour, anchor="end")


def _lanes(
    timeline: Timeline, layout: Layout, axis: Axis, tops: list[float], heights: list[float]
) -> Iterator[str]:
    raster, outlines = rasterise(timeline, layout, axis), dict.fromkeys(Activity, "")
    tapered = np.ceil(np.sqrt(raster.level) * _LEVELS) / _LEVELS
    shares = np.where(raster.activity == Activity.STRAGGLING, tapered, 1)
    for number, (lane, top, height) in enumerate(zip(layout.lanes, tops, heights)):
        if lane.kind == "uplink":
            yield _area(raster.level[number], top + height, height)
        x, full = _LEFT, height - (4 if lane.kind == "master" else 1)
        for (kind, share), run in groupby(zip(raster.activity[number].tolist(), shares[number].tolist())):
            width = len(list(run)) * _COLUMN
            if kind != Activity.IDLE:
                outlines[kind] += _shape(kind, x, top + height - full * share, width, full * share)
            x += width
    # Encoding goes on top, as it is drawn wider than it is.
    order = sorted(Activity, key=lambda kind: kind == Activity.ENCODE)
    yield from (_path(kind, outlines[kind]) for kind in order if outlines[kind])
    yield from _rounds(timeline, axis, tops[-1] + heights[-1])
    x = _LEFT + (axis.column(np.float64(timeline.end_s)) + 3) * _COLUMN + 0.5
    yield f'<path d="M{x} 0V{tops[-1] + heights[-1]:g}" stroke="{captions.ending(timeline)[1]}"/>'


def _rounds(timeline: Timeline, axis: Axis, height: float) -> Iterator[str]:
    """A dotted line where each later round starts, unless they would crowd out the lanes."""
    columns = axis.column(captions.round_starts_s(timeline)[1:])
    if len(columns) and columns[-1] - columns[0] >= _ROUNDS_APART * (len(columns) - 1):
        lines = "".join(f"M{_LEFT + column * _COLUMN + 0.5} 0V{height:g}" for column in columns)
        yield f'<path d="{lines}" stroke="{_INK}" stroke-dasharray="1 3"><title>a round starts</title></path>'


def _area(levels: Floats, floor: float, height: float) -> str:
    steps = "".join(
        f"V{floor - height * level:.4g}h{len(list(run)) * _COLUMN}" for level, run in groupby(levels.round(2))
    )
    return f'<path d="M{_LEFT} {floor:g}{steps}V{floor:g}z" fill="{UPLINK}" opacity=".7"/>'


def _shape(kind: int, x: float, y: float, width: float, height: float) -> str:
    middle = y + height / 2
    if kind == Activity.CANCELLED:
        radius = min(max(height / 2, 1.6), 3)
        arc = f"a{radius} {radius} 0 1 0"
        return f"M{x + 1:g} {middle:.4g}{arc} {2 * radius} 0{arc} {-2 * radius} 0"
    if kind == Activity.CRASHED:
        return f"M{x - 1:g} {middle - 3:.4g}l6 6m0 -6l-6 6"
    if kind in (Activity.TRANSFER, Activity.DEAD):
        height = max(round(height / 4), 1)
        y = round(middle - height / 2)  # whole pixels stay sharp
    elif kind in (Activity.ENCODE, Activity.DECODE) and width < 3:  # or it would be too small to see
        width, height = 3, max(height, 4)
        y = middle - height / 2
    return f"M{x:g} {y:.4g}h{width:g}v{height:.3g}h{-width:g}z"


def _path(kind: Activity, outline: str) -> str:
    is_mark = kind in (Activity.CANCELLED, Activity.CRASHED)
    paint = f'fill="none" stroke="{LOOKS[kind].colour}"' if is_mark else f'fill="{LOOKS[kind].colour}"'
    return f'<path {paint} d="{outline}"><title>{kind.name.lower().replace("_", " ")}</title></path>'


def _text(
    x: float, y: float, text: str, colour: str = MUTED, size: float = 10.5, anchor: str = "start"
) -> str:
    look = f'font-size="{size}" fill="{colour}" text-anchor="{anchor}"'
    return f'<text x="{x:g}" y="{y:g}" {look}>{markup(text)}</text>'
