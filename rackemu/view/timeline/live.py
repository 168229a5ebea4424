"""A race of the schemes, drawn while it is emulated."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Sequence

from rich.console import Console
from rich.live import Live
from rich.segment import SegmentLines

from rackemu.timeline import Timeline
from rackemu.view.timeline.captions import has_ended, which_trials
from rackemu.view.timeline.frame import Scene, draw
from rackemu.view.trimmed import Trimmed

PLAY_S = 6.0
"""How long a trial takes to watch at speed 1."""
FRAME_S = 0.05
_HOLD_S = 1.5
_FEWEST_FRAMES, _MOST_FRAMES = 40, 2000
_DRAWING_SHARE = 0.25
"""Of the wall time. Costly frames are skipped, or they would hold up a large cluster's trial."""
_PIPED_LINES = 5
"""The fewest for a scheme, where no window limits them."""

Frames = Callable[[float, float], AsyncIterator[Sequence[Timeline]]]
"""Takes a frame's emulated time and its wall time, and gives the timelines so far after each."""


def replay(timelines: Sequence[Timeline], speed: float, screen: Console) -> None:
    """Trials that have ended, as a race."""
    length_s = max(timeline.end_s for timeline in timelines)

    async def frames(step_s: float, frame_s: float) -> AsyncIterator[Sequence[Timeline]]:
        for step in range(1, round(length_s / step_s) if step_s else 0):
            yield [timeline.until(step * step_s) for timeline in timelines]
            await asyncio.sleep(frame_s)
        yield timelines

    watch(frames, length_s, speed, screen)


def watch(frames: Frames, length_s: float, speed: float, screen: Console) -> None:
    """Leaves the last frame on the screen. Where nothing can move, as in a pipe, that is the only one."""
    play_s = PLAY_S / speed if screen.is_interactive and length_s else 0.0
    count = min(max(round(play_s / FRAME_S), _FEWEST_FRAMES), _MOST_FRAMES)

    async def play() -> Sequence[Timeline]:
        steps = frames(length_s / count, play_s / count)
        if not play_s:
            return [timelines async for timelines in steps][-1]
        next_s = 0.0
        with Live(console=screen, screen=True, auto_refresh=False, redirect_stdout=False) as live:
            async for timelines in steps:
                is_last = all(has_ended(timeline, math.inf) for timeline in timelines)
                if (start_s := time.monotonic()) >= next_s or is_last:
                    heading = f"{which_trials(timelines)} · {_pace(length_s, play_s)}"
                    live.update(frame(timelines, heading, length_s, screen), refresh=True)
                    if (cost_s := time.monotonic() - start_s) > FRAME_S / 2:
                        next_s = start_s + cost_s / _DRAWING_SHARE
            await asyncio.sleep(min(_HOLD_S / speed, _HOLD_S))
        return timelines

    print_still(asyncio.run(play()), "", screen)


def print_still(timelines: Sequence[Timeline], pick: str, screen: Console) -> None:
    length_s = max(timeline.end_s for timeline in timelines)
    scene = Scene(timelines, which_trials(timelines, pick), length_s, 0.0, length_s)
    height = screen.height if screen.is_terminal else max(screen.height, _PIPED_LINES * len(timelines) + 4)
    lines = draw(scene, screen.width, height, screen.options.ascii_only).lines
    screen.print(Trimmed(SegmentLines(lines, new_lines=True)))
    screen.line()


def frame(timelines: Sequence[Timeline], heading: str, length_s: float, screen: Console) -> SegmentLines:
    scene = Scene(timelines, heading, max(timeline.end_s for timeline in timelines), 0.0, length_s)
    return SegmentLines(draw(scene, *screen.size, screen.options.ascii_only).lines, new_lines=True)


def _pace(length_s: float, play_s: float) -> str:
    ratio = float(f"{max(play_s / length_s, length_s / play_s):.2g}")
    return f"{'slowed down' if play_s > length_s else 'sped up'} {ratio:,.12g}x"
