"""A timeline as cells, one lane by one column of time. Every drawing starts here."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rackemu.arrays import Bools, Floats, Ints
from rackemu.timeline import Phase, Status, Timeline
from rackemu.units import TIME
from rackemu.view.timeline.lanes import Layout
from rackemu.view.timeline.palette import Activity

# A cell shows what most of its lane is doing. A worker has several transfers at once, so they count for less;
# brief events count for more, or they would never be seen.
_VOTES = {
    Activity.IDLE: 0.0,
    Activity.ENCODE: 1.5,
    Activity.TRANSFER: 0.3,
    Activity.COMPUTE: 1.0,
    Activity.STRAGGLING: 1.01,
    Activity.DECODE: 2.0,
    Activity.CANCELLED: 1.2,
    Activity.CRASHED: 1e9,
    Activity.PAUSED: 2.1,
    Activity.DEAD: 1e-9,
    Activity.MOVED: 1.5,
    Activity.NEXT_TASK: 0.0,
}


@dataclass(frozen=True)
class Axis:
    start_s: float
    column_s: float
    columns: int

    @classmethod
    def over(cls, start_s: float, end_s: float, columns: int, spare: int) -> "Axis":
        """With `spare` columns past the end, for the marks that follow it."""
        return cls(start_s, ((end_s - start_s) or 1.0) / max(columns - spare, 1), columns)

    def column(self, time_s: Any) -> Any:
        """The nearest boundary between columns; -1 or `columns` if that is out of sight."""
        return (np.clip((time_s - self.start_s) / self.column_s + 1.5, 0, self.columns + 1)).astype(int) - 1

    def ticks(self, apart: int) -> list[tuple[int, str]]:
        """Round times, at least this many columns apart."""
        power = 10.0 ** math.floor(math.log10(least_s := apart * self.column_s))
        step_s = next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= least_s)
        first = math.ceil(self.start_s / step_s)
        times_s = np.arange(first, first + self.columns // apart + 1) * step_s
        return [
            (column, TIME.show(time_s, 9) if time_s else "0")
            for column, time_s in zip(self.column(times_s).tolist(), times_s.tolist())
            if column < self.columns
        ]


@dataclass(frozen=True)
class Raster:
    activity: Ints
    """[lane, column]"""
    level: Floats
    """[lane, column]: the share of the lane's workers at work, or of its busiest uplink in use."""


def rasterise(timeline: Timeline, layout: Layout, axis: Axis, critical_only: bool = False) -> Raster:
    spans, votes = timeline.spans, _Votes(timeline, layout, axis)
    is_moved = np.zeros(len(spans), bool)
    is_moved[timeline.moved] = True
    if critical_only:
        spans, is_moved = spans[spans["critical"]], is_moved[spans["critical"]]
    else:
        votes.outages(timeline.outages, np.isinf(timeline.outages["end_s"]))
        votes.outages(timeline.restarts, np.ones(len(timeline.restarts), bool))
    votes.spans(spans, is_moved)
    counts = votes.counts()
    workers = np.array([len(lane.workers) or 1 for lane in layout.lanes])
    level = np.minimum(
        (counts[[Activity.COMPUTE, Activity.STRAGGLING, Activity.MOVED]].sum(axis=0)) / workers[:, None], 1
    )
    for number, lane in enumerate(layout.lanes):
        if lane.kind == "uplink":
            level[number] = uplink_use(timeline, lane.racks, axis)
    activity = (counts * np.array([_VOTES[kind] for kind in Activity])[:, None, None]).argmax(axis=0)
    is_next = 2 * counts[Activity.NEXT_TASK] > counts[Activity.COMPUTE]
    activity[(activity == Activity.COMPUTE) & is_next] = Activity.NEXT_TASK
    return Raster(activity, level)


def uplink_use(timeline: Timeline, racks: range, axis: Axis) -> Floats:
    """Each column's mean of the busiest of these uplinks, in either direction."""
    sampled_s = np.append(0.0, timeline.sampled_s)
    use = timeline.uplink_use[:, racks.start : racks.stop].max(axis=(1, 2), initial=0)
    busy_s = np.append(0.0, np.cumsum(use * np.diff(sampled_s)))
    edges_s = axis.start_s + np.arange(axis.columns + 1) * axis.column_s
    shares: Floats = np.diff(np.interp(edges_s, sampled_s, busy_s)) / axis.column_s
    return shares.clip(0, 1)


class _Votes:
    """Counts the spans over each cell, as a sum of where they start less where they stop."""

    def __init__(self, timeline: Timeline, layout: Layout, axis: Axis) -> None:
        self._timeline, self._lane_of, self._axis = timeline, layout.lane_of, axis
        self._steps = np.zeros((len(Activity), len(layout.lanes) + 1, axis.columns + 3))

    def counts(self) -> Floats:
        return self._steps.cumsum(axis=2)[:, :-1, 1:-2]

    def spans(self, spans: NDArray[Any], is_moved: Bools) -> None:
        start_s, end_s = spans["start_s"].copy(), np.minimum(spans["end_s"], self._timeline.end_s)
        node, peer, phase, status = (spans[name].copy() for name in ("node", "peer", "phase", "status"))
        start, natural_stop = self._axis.column(start_s), self._axis.column(end_s)
        stop = np.maximum(natural_stop, start + (end_s > start_s))  # however brief, it gets a column
        lane, peer_lane = self._lane_of.take(node), self._lane_of.take(peer)

        self._add(Activity.TRANSFER, peer_lane, start, stop)
        at = np.flatnonzero((peer >= 0) & (lane != peer_lane))
        self._add(Activity.TRANSFER, lane[at], start[at], stop[at])

        at = np.flatnonzero(phase == Phase.COMPUTE)
        due_s = start_s[at] + spans["nominal_s"][at]
        due = np.minimum(self._axis.column(due_s), stop[at])
        brief = (natural_stop[at] == start[at]) & (2 * due_s >= start_s[at] + end_s[at])
        due[brief] = stop[at[brief]]
        moved, is_odd = is_moved[at], _turns(node[at]) % 2 == 1
        for activity, these in (
            (Activity.COMPUTE, ~moved),
            (Activity.NEXT_TASK, ~moved & is_odd),
            (Activity.MOVED, moved),
        ):
            self._add(activity, lane[at[these]], start[at[these]], due[these])
        self._add(Activity.STRAGGLING, lane[at], due, stop[at])

        for activity, of_phase in ((Activity.ENCODE, Phase.ENCODE), (Activity.DECODE, Phase.DECODE)):
            at = np.flatnonzero(phase == of_phase)
            # A submaster counts as its whole rack, and the master outweighs all the chunks that it sends.
            weights = np.where(node[at] < self._timeline.workers, 1.0, max(self._timeline.rack_sizes))
            weights[node[at] == self._timeline.master] = len(spans)
            self._add(activity, lane[at], start[at], stop[at], weights)

        at = np.flatnonzero(status == Status.CANCELLED)
        self._add(Activity.CANCELLED, self._lane_of[far_end(node[at], peer[at])], stop[at], stop[at] + 1)
        at = np.flatnonzero((status == Status.CRASHED) & (peer < 0))
        self._add(Activity.CRASHED, lane[at], natural_stop[at], natural_stop[at] + 1)

    def outages(self, outages: NDArray[Any], is_crash: Bools) -> None:
        has_begun = outages["start_s"] <= self._timeline.end_s
        outages, dead = outages[has_begun], is_crash[has_begun]
        lane, start = self._lane_of[outages["node"]], self._axis.column(outages["start_s"])
        stop = np.maximum(self._axis.column(np.minimum(outages["end_s"], self._timeline.end_s)), start + 1)
        self._add(Activity.PAUSED, lane[~dead], start[~dead], stop[~dead])
        self._add(Activity.DEAD, lane[dead], start[dead], stop[dead])
        self._add(Activity.CRASHED, lane[dead], start[dead], start[dead] + 1)

    def _add(
        self, kind: Activity, lane: Ints, start: Ints, stop: Ints, weights: Floats | None = None
    ) -> None:
        steps = self._steps[kind].reshape(-1)
        first = lane * self._steps.shape[2] + 1
        steps += np.bincount(first + start, weights, len(steps))
        steps -= np.bincount(first + np.minimum(stop, self._axis.columns + 1), weights, len(steps))


def _turns(nodes: Ints) -> Ints:
    """How often each has come before."""
    order = np.argsort(nodes, kind="stable")
    turns = np.empty(len(nodes), np.int64)
    turns[order] = np.arange(len(nodes)) - np.searchsorted(nodes[order], nodes[order])
    return turns


def far_end(node: Ints, peer: Ints) -> Ints:
    """Of an operation, its node; of a transfer, the end that is further from the master."""
    return np.where(peer < 0, node, np.minimum(node, peer))
