"""What a lane can show, with a colour and a glyph for each, so that either alone is enough."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from rackemu.timeline import Timeline


class Activity(IntEnum):
    IDLE = 0
    ENCODE = 1
    TRANSFER = 2
    COMPUTE = 3
    STRAGGLING = 4
    DECODE = 5
    CANCELLED = 6
    CRASHED = 7
    PAUSED = 8
    DEAD = 9
    MOVED = 10
    """A task that its worker took over from another."""
    NEXT_TASK = 11
    """As `COMPUTE`, for every other task of a worker, so that neighbours can be told apart."""


class Look(NamedTuple):
    glyph: str
    colour: str


# The colours are among xterm's 256, and of a middle lightness that shows on black and on white.
LOOKS = {
    Activity.IDLE: Look(" ", "#808080"),
    Activity.ENCODE: Look("▒", "#875fff"),
    Activity.TRANSFER: Look("━", "#0087ff"),
    Activity.COMPUTE: Look("▇", "#00af87"),
    Activity.STRAGGLING: Look("▅", "#ffaf00"),
    Activity.DECODE: Look("◆", "#ff5fd7"),
    Activity.CANCELLED: Look("○", "#9e9e9e"),
    Activity.CRASHED: Look("✗", "#ff5f5f"),
    Activity.PAUSED: Look("═", "#af875f"),
    Activity.DEAD: Look("┄", "#af5f5f"),
    Activity.MOVED: Look("▓", "#87d700"),
    Activity.NEXT_TASK: Look("█", "#00875f"),
}
UPLINK, MUTED, FAINT = "#5fafd7", "#8a8a8a", "#585858"
GOOD, BAD, SLOW = (LOOKS[key].colour for key in (Activity.COMPUTE, Activity.CRASHED, Activity.STRAGGLING))

STRAGGLING_LEVELS = "▁▂▃▄▅"
"""By the share of a lane's workers that are still at work."""
UPLINK_LEVELS = " ⣀⣤⣶⣿"

_PLAIN = {
    "▒": "e", "━─": "-", "▇■▰": "#", STRAGGLING_LEVELS: "~", "◆": "D", "○": "o", "✗": "X", "═": "=", "┄": "x",
    "⣀·▱…": ".", "⣤▪": ":", "⣶": "!", "⣿": "H", "│├": "|", "┬┴": "+", "└": "`", "✓": "*", "▼": "v", "▸": ">",
    "█": "%", "▓": "M",
}  # fmt: skip
TO_ASCII = str.maketrans({glyph: plain for glyphs, plain in _PLAIN.items() for glyph in glyphs})


def legend(timelines: Sequence[Timeline]) -> list[Activity]:
    kinds = [Activity(number) for number in range(Activity.ENCODE, Activity.PAUSED)]
    if any(len(timeline.moved) for timeline in timelines):
        kinds.insert(kinds.index(Activity.STRAGGLING), Activity.MOVED)
    if any(np.isfinite(timeline.outages["end_s"]).any() for timeline in timelines):
        kinds.append(Activity.PAUSED)
    return kinds
