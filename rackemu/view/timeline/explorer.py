"""Where a person is in a saved run: the viewer's state and moves, with no terminal in it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rackemu.arrays import Bools, Ints
from rackemu.runs.picks import PICKS
from rackemu.runs.result import Result
from rackemu.timeline import Status, Timeline
from rackemu.view.timeline import captions
from rackemu.view.timeline.frame import Frame, Line, Scene, draw
from rackemu.view.timeline.grid import draw_grid
from rackemu.view.timeline.lanes import Lane
from rackemu.view.timeline.live import PLAY_S

_DEEPEST_ZOOM = 2**20
_GRID_ROOM = 60, 12
"""In a smaller window the grid would crowd out the lanes."""


class Focus(NamedTuple):
    scheme: int | None = None
    """None for all of them."""
    scope: range | None = None
    cursor: int = 0


class Explorer:
    def __init__(self, result: Result, pick: str = PICKS[0], scheme: int | None = None) -> None:
        self._result, self.pick, self.focus = result, pick, Focus(scheme)
        self._trail: list[Focus] = []
        self.playing, self.critical, self.with_grid = True, False, True
        self.now_s, self.start_s, self.zoom, self.speed = 0.0, 0.0, 1, 1.0
        self._span: int | None = None
        """The span stepped to, among several that start together."""
        self._frame: Frame = draw(self._scene(), 80, 24)

    @property
    def timelines(self) -> list[Timeline]:
        schemes = self._result.schemes
        shown = schemes if self.focus.scheme is None else [schemes[self.focus.scheme]]
        return [self._result.timeline(scheme.name, self.pick) for scheme in shown]

    @property
    def length_s(self) -> float:
        return max(timeline.end_s for timeline in self.timelines)

    @property
    def window_s(self) -> float:
        return self.length_s / self.zoom

    def lines(self, width: int, height: int, ascii_only: bool = False) -> list[Line]:
        grid = self.timelines[0].grid if self.with_grid and len(self.timelines) == 1 else None
        is_roomy = width >= _GRID_ROOM[0] and height >= _GRID_ROOM[1]
        side = draw_grid(grid, self.now_s, width // 4, height - 3) if grid and is_roomy else []
        self._frame = draw(self._scene(), width, height, ascii_only, side)
        if self.focus.cursor >= len(self._frame.places) > 0:  # the window has shrunk
            self.move(0)
            return self.lines(width, height, ascii_only)
        return self._frame.lines

    def details(self) -> str:
        """Of what the chosen lane is doing now."""
        timeline, lane = self._place()
        if self._span is not None:
            return captions.describe_span(timeline, self._span)
        if lane.kind == "uplink":
            sample = np.searchsorted(timeline.sampled_s, self.now_s)
            use = timeline.uplink_use[sample : sample + 1, lane.racks.start : lane.racks.stop]
            out, back = use.max(axis=(0, 1), initial=0)
            whose = f"rack {lane.racks[0]}'s uplink" if len(lane.racks) == 1 else "the busiest uplink"
            return f"{whose}: {out:.0%} in use out of the rack, and {back:.0%} into it"
        mine = self._spans_in_lane()
        spans = timeline.spans[mine]
        current = mine[(spans["start_s"] <= self.now_s) & (self.now_s <= spans["end_s"])]
        if not len(current):
            return "This lane is idle now. Press n or p for its next or previous task or transfer."
        spans = timeline.spans[current]
        telling = current[np.lexsort((spans["end_s"], spans["peer"] < 0, spans["critical"]))[-1]]
        others = f" (and {len(current) - 1:,} more)" if len(current) > 1 else ""
        return captions.describe_span(timeline, int(telling)) + others

    def tick(self, wall_s: float) -> None:
        self._go_to(self.now_s + self.window_s * wall_s * self.speed / PLAY_S)
        self.playing = self.now_s < self.length_s

    def toggle_play(self) -> None:
        if self.now_s >= self.length_s:
            self._go_to(0.0)
        self.playing = not self.playing

    def seek(self, columns: int) -> None:
        self._stop_at(self.now_s + columns * self._frame.axis.column_s)

    def jump(self, share: float) -> None:
        self._stop_at(share * self.length_s)

    def magnify(self, factor: float) -> None:
        self.zoom = int(min(max(self.zoom * factor, 1), _DEEPEST_ZOOM))
        self.start_s = self.now_s - self.window_s / 2
        self._go_to(self.now_s)

    def hasten(self, factor: float) -> None:
        self.speed = min(max(self.speed * factor, 1 / 64), 64)

    def move(self, lanes: int) -> None:
        cursor = min(max(self.focus.cursor + lanes, 0), len(self._frame.places) - 1)
        self.focus, self._span = self.focus._replace(cursor=max(cursor, 0)), None

    def point(self, x: int, y: int) -> None:
        frame = self._frame
        if y in frame.places:
            self.move(list(frame.places).index(y) - self.focus.cursor)
        if 0 <= x - frame.left < frame.axis.columns:
            self._stop_at(frame.axis.start_s + (x - frame.left + 0.5) * frame.axis.column_s)

    def step(self, direction: int) -> None:
        """To the lane's next or previous span, or with the critical path shown, along that."""
        timeline, _ = self._place()
        spans = _drawn(timeline, timeline.spans["critical"]) if self.critical else self._spans_in_lane()
        if self._span is None:
            at = np.searchsorted(timeline.spans["start_s"][spans], self.now_s) - (direction < 0)
        else:
            at = np.searchsorted(spans, self._span + (direction > 0)) - (direction < 0)
        if 0 <= at < len(spans):
            span = timeline.spans[spans[at]]
            if self.critical:
                self._follow(timeline, span["peer"] if span["peer"] >= 0 else span["node"])
            self._stop_at(float(span["start_s"]))
            self._span = int(spans[at])

    def open(self) -> None:
        """Shows the chosen lane's scheme alone, and only the workers that were folded into the lane."""
        timeline, lane = self._place()
        scheme = self._result.position(timeline.scheme)
        scope = lane.workers if len(lane.workers) > 1 else self.focus.scope
        if (scheme, scope) != self.focus[:2]:
            self._trail.append(self.focus)
            self._refocus(Focus(scheme, scope))

    def back(self) -> None:
        self._refocus(self._trail.pop() if self._trail else Focus())

    def switch_scheme(self, direction: int) -> None:
        order = [None, *range(len(self._result.schemes))]
        self._refocus(
            self.focus._replace(scheme=order[(order.index(self.focus.scheme) + direction) % len(order)])
        )

    def switch_trial(self) -> None:
        was_at_end = self.now_s >= self.length_s
        self.pick = PICKS[(PICKS.index(self.pick) + 1) % len(PICKS)]
        self._go_to(self.length_s if was_at_end else self.now_s)

    def toggle_critical(self) -> None:
        self.critical, self._span = not self.critical, None

    def toggle_grid(self) -> None:
        """From a view with no grid, it goes to the first scheme that has one."""
        gridded = [self._result.timeline(scheme.name, self.pick).grid for scheme in self._result.schemes]
        if len(self.timelines) == 1 and self.timelines[0].grid:
            self.with_grid = not self.with_grid
        elif any(gridded):
            self.with_grid = True
            self._trail.append(self.focus)
            self._refocus(Focus([bool(grid) for grid in gridded].index(True)))

    def _scene(self) -> Scene:
        timelines = self.timelines
        states = ["playing" if self.playing else "paused"]
        if self.playing and self.speed != 1:
            states[0] += f" at {self.speed:g}x"
        if self.zoom > 1:
            states.append(f"zoom {self.zoom:,}x")
        if self.critical:
            states.append("critical path")
        states.append(captions.which_trials(timelines, self.pick))
        scene = Scene(timelines, " · ".join(states), self.now_s, self.start_s, self.start_s + self.window_s)
        return replace(scene, scope=self.focus.scope, critical=self.critical, cursor=self.focus.cursor)

    def _place(self) -> tuple[Timeline, Lane]:
        places = list(self._frame.places.values())
        position, lane = places[min(self.focus.cursor, len(places) - 1)]
        return self.timelines[position], lane

    def _spans_in_lane(self) -> Ints:
        timeline, lane = self._place()
        members = np.zeros(timeline.master + 2, bool)
        members[lane.nodes(timeline)] = True
        return _drawn(timeline, members[timeline.spans["node"]] | members[timeline.spans["peer"]])

    def _follow(self, timeline: Timeline, node: int) -> None:
        for cursor, (position, lane) in enumerate(self._frame.places.values()):
            if self.timelines[position] is timeline and node in lane.nodes(timeline):
                self.move(cursor - self.focus.cursor)

    def _refocus(self, focus: Focus) -> None:
        was_at_end, self.focus = self.now_s >= self.length_s, focus
        self._go_to(self.length_s if was_at_end else self.now_s)

    def _stop_at(self, time_s: float) -> None:
        self.playing = False
        self._go_to(time_s)

    def _go_to(self, time_s: float) -> None:
        """The window turns like a page when the time leaves it."""
        self.now_s, self._span = min(max(time_s, 0.0), self.length_s), None
        if not self.start_s <= self.now_s <= self.start_s + self.window_s:
            self.start_s = self.now_s - self.window_s * (0.1 if self.playing else 0.5)
        self.start_s = min(max(self.start_s, 0.0), self.length_s - self.window_s)


def _drawn(timeline: Timeline, among: Bools) -> Ints:
    """A span that takes no time leaves no mark, unless it failed."""
    spans = timeline.spans
    return np.flatnonzero(among & ((spans["end_s"] > spans["start_s"]) | (spans["status"] == Status.CRASHED)))
