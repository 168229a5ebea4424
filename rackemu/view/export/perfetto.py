"""Timelines in the Trace Event Format, which Perfetto and chrome://tracing open.

Perfetto's importer sets the rules. A thread's slices must nest, so transfers that overlap get one each.
Thread numbers are global, not by process. An arrow joins slices, and its ends must match in id, cat and name.
Times are microseconds, cut to whole nanoseconds, so a slice ends 1 ns early lest it overlap the next.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import heappush, heapreplace
from itertools import count, pairwise
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from rackemu.timeline import PHASES, Phase, Status, Timeline
from rackemu.view.terminal import plain
from rackemu.view.timeline.captions import round_starts_s

Event = dict[str, Any]
Track = dict[str, int]
_OPENING = '{"otherData":{"program":"rackemu"},"displayTimeUnit":"ms","traceEvents":['
_STATUSES = [status.name.lower() for status in Status]


def write_perfetto(path: Path, timelines: Sequence[Timeline]) -> None:
    numbers, encode = count(1), msgspec.json.Encoder().encode
    with path.open("wb") as file:
        file.write(_OPENING.encode())
        events = (event for timeline in timelines for event in _Trace(timeline, numbers).events())
        file.writelines(
            (b",\n" if position else b"\n") + encode(event) for position, event in enumerate(events)
        )
        file.write(b"\n]}\n")


class _Trace:
    """A process for the master and for each rack. Processes, threads and arrows share one run of numbers."""

    def __init__(self, timeline: Timeline, numbers: Iterator[int]) -> None:
        self._timeline, self._numbers = timeline, numbers
        racks = np.arange(len(timeline.rack_sizes))
        self._pids = [next(numbers) for _ in range(len(racks) + 1)]
        self._process_of = [*np.repeat(racks + 1, timeline.rack_sizes).tolist(), *(racks + 1).tolist(), 0]
        self._tracks: dict[tuple[int, str, int], Track] = {}
        self._free_ns: defaultdict[tuple[int, str], list[tuple[int, int]]] = defaultdict(list)
        self._marks: set[tuple[int, int]] = set()

    def events(self) -> Iterator[Event]:
        timeline = self._timeline
        moved = set(timeline.moved.tolist())
        for index, row in enumerate(timeline.spans.tolist()):
            yield from self._span(index in moved, *row)
        outages = [(*row, row[2] == np.inf) for row in timeline.outages.tolist()]
        outages += [(*row, True) for row in timeline.restarts.tolist()]
        for node, start_s, end_s, is_crash in sorted(outages, key=lambda outage: outage[1]):
            if start_s <= timeline.end_s:
                start, end = _ns(start_s), _ns(min(end_s, timeline.end_s))
                name = "crashed" if is_crash else "paused"
                yield _slice(name, "fault", self._free_track(node, "fault", start, end), start, end)
        yield from self._rounds()
        yield from self._counters()
        yield from self._names()

    def _span(
        self, is_moved: bool, node: int, peer: int, phase: int, status: int, critical: bool, *figures: float
    ) -> Iterator[Event]:
        timeline, (start_s, end_s, nominal_s, size_bytes) = self._timeline, figures
        start, end, kind = _ns(start_s), _ns(end_s), PHASES[phase]
        name = kind if status == Status.DONE else f"{kind} ({_STATUSES[status]})"
        if is_moved:
            name = f"moved {name}"
        args: dict[str, Any] = {"status": _STATUSES[status], "critical": critical}
        if peer < 0:
            args |= {"node": timeline.name(node), "nominal_s": nominal_s}
            yield _slice(name, kind, self._track(node), start, end, args)
            if phase == Phase.COMPUTE and (due := _ns(start_s + nominal_s) + 2) < end - 3:
                yield _slice("straggling", kind, self._track(node), due, end - 3)
        else:
            args |= {"from": timeline.name(node), "to": timeline.name(peer), "bytes": size_bytes}
            yield from self._transfer(
                node, peer, status, _slice(name, kind, {}, start, end, args), start, end
            )
        if critical:
            yield _slice(
                name, "critical path", self._track(timeline.master, "critical path"), start, end, args
            )

    def _transfer(
        self, node: int, peer: int, status: int, event: Event, start: int, end: int
    ) -> Iterator[Event]:
        """It lies at the end far from the master, where few overlap, with an arrow to the other."""
        is_outward = peer < node
        track = self._free_track(min(node, peer), "transfers", start, end)
        yield event | track
        if not is_outward and status != Status.DONE:
            return
        hub, time = (node, start) if is_outward else (peer, end)
        marks = self._track(hub, "messages")
        if (hub, time) not in self._marks:
            self._marks.add((hub, time))
            yield _slice("message", "message", marks, time, time)
        arrow = {"name": event["cat"], "cat": "transfer", "id": next(self._numbers)}
        source, target = (marks, track) if is_outward else (track, marks)
        yield {**arrow, **source, "ph": "s", "ts": start / 1000}
        yield {**arrow, **target, "ph": "f", "bp": "e", "ts": time / 1000}

    def _rounds(self) -> Iterator[Event]:
        timeline = self._timeline
        if len(starts_s := round_starts_s(timeline)) > 1:
            track = self._track(timeline.master, "rounds")
            for number, (start_s, end_s) in enumerate(pairwise([*starts_s.tolist(), timeline.end_s]), 1):
                yield _slice(f"round {number}", "round", track, _ns(start_s), _ns(end_s))

    def _counters(self) -> Iterator[Event]:
        timeline = self._timeline
        since_s = [0.0, *timeline.sampled_s.tolist()]  # a sample is the mean over the time before it
        for rack, pid in enumerate(self._pids[1:]):
            use = np.vstack([100 * timeline.uplink_use[:, rack].round(4), [0, 0]])
            for way, name in enumerate(("uplink out", "uplink in")):
                for at in np.flatnonzero(np.diff(use[:, way], prepend=-1)).tolist():
                    yield _counter(name, pid, since_s[at], {"%": float(use[at, way])})
        for time_s, node, have, _ in timeline.progress.tolist():
            yield _counter(timeline.name(node), self._pids[self._process_of[node]], time_s, {"results": have})

    def _names(self) -> Iterator[Event]:
        timeline = self._timeline
        for process, pid in enumerate(self._pids):
            place = f"rack {process - 1}" if process else f"master (trial {timeline.trial})"
            yield from _metadata(
                "process", {"pid": pid, "tid": pid}, f"{plain(timeline.scheme)}: {place}", pid
            )
        keys = sorted(self._tracks, key=lambda key: (key[0] < timeline.workers, key))
        for order, (node, role, lane) in enumerate(keys):
            name = f"{timeline.name(node)} {role} {lane or ''}".strip()
            yield from _metadata("thread", self._tracks[node, role, lane], name, order)

    def _track(self, node: int, role: str = "", lane: int = 0) -> Track:
        if (key := (node, role, lane)) not in self._tracks:
            self._tracks[key] = {"pid": self._pids[self._process_of[node]], "tid": next(self._numbers)}
        return self._tracks[key]

    def _free_track(self, node: int, role: str, start: int, end: int) -> Track:
        """Slices must come in order of start."""
        lanes = self._free_ns[node, role]
        if lanes and lanes[0][0] < start:
            heapreplace(lanes, (end, lane := lanes[0][1]))
        else:
            heappush(lanes, (end, lane := len(lanes) + 1))
        return self._track(node, role, lane)


def _ns(time_s: float) -> int:
    return round(time_s * 1e9)


def _slice(name: str, cat: str, track: Track, start: int, end: int, args: Event | None = None) -> Event:
    duration = max(end - start - 1, 0) / 1000
    return {
        "ph": "X",
        "name": name,
        "cat": cat,
        **track,
        "ts": start / 1000,
        "dur": duration,
        "args": args or {},
    }


def _counter(name: str, pid: int, time_s: float, values: dict[str, float]) -> Event:
    return {"ph": "C", "name": name, "pid": pid, "tid": pid, "ts": _ns(time_s) / 1000, "args": values}


def _metadata(of: str, track: Track, name: str, order: int) -> Iterator[Event]:
    yield {"ph": "M", "name": f"{of}_name", **track, "args": {"name": name}}
    yield {"ph": "M", "name": f"{of}_sort_index", **track, "args": {"sort_index": order}}
