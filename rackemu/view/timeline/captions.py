"""A timeline in words and counts: how it ended and why, how far each collector is, what a span was."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rackemu.arrays import Floats
from rackemu.names import counted
from rackemu.timeline import Phase, Status, Timeline
from rackemu.units import show_bytes, show_time
from rackemu.view.terminal import plain
from rackemu.view.timeline.lanes import Layout
from rackemu.view.timeline.palette import BAD, GOOD, MUTED, SLOW

_WORTH_SAYING = 0.25
"""Of a trial's time."""
_STRAGGLER = 1.5
_SLIGHT_WAIT = 0.05
"""A worker with a smaller share of the longest wait is not counted among those waited for."""
_CAUSES = {
    "on the network": (Phase.DISTRIBUTE, Phase.COLLECT),
    "encoding": (Phase.ENCODE,),
    "decoding": (Phase.DECODE,),
}


class Note(NamedTuple):
    """In a lane's margin."""

    text: str
    colour: str
    weight: float = np.inf
    """Where notes would overlap, the heavier is shown."""


def has_ended(timeline: Timeline, now_s: float) -> bool:
    return (timeline.completed or timeline.failure is not None) and now_s >= timeline.end_s


def ending(timeline: Timeline) -> tuple[str, str]:
    """In a word or two, and their colour."""
    return (f"✓ {show_time(timeline.end_s)}", GOOD) if timeline.completed else ("✗ failed", BAD)


def which_trials(timelines: Sequence[Timeline], pick: str = "") -> str:
    if len({timeline.trial for timeline in timelines}) > 1:
        return f"each scheme's {pick} trial"
    same = ", the same for every scheme" if len(timelines) > 1 else ""
    which = f" ({pick})" if pick else ""
    return f"trial {timelines[0].trial}{which}{same}"


def why(timeline: Timeline, first: Timeline, now_s: float, width: int) -> str:
    """What decided a trial that has ended, in as many clauses as fit. Speed is against the `first` scheme."""
    clauses = _clauses(timeline, first, now_s)
    while (text := plain(" · ".join(clauses))).cell_len > width and len(clauses) > 1:
        clauses.pop()
    text.truncate(max(width, 1), overflow="ellipsis")
    return text.plain


def _clauses(timeline: Timeline, first: Timeline, now_s: float) -> list[str]:
    if timeline.failure:
        return [timeline.failure]
    clauses = []
    is_rival = first is not timeline and first.trial == timeline.trial and has_ended(first, now_s)
    if is_rival and first.completed and first.end_s and timeline.end_s:
        ratio = first.end_s / timeline.end_s
        times = f"{max(ratio, 1 / ratio):.2f}x"
        pace = f"{times} as fast" if ratio >= 1 else f"{times} as long"
        clauses.append(f"{'as fast' if times == '1.00x' else pace} as {first.scheme}")
    if len(starts_s := round_starts_s(timeline)) > 1:
        clauses.append(f"{len(starts_s):,} rounds, of which the first took {show_time(starts_s[1])}")
    path = timeline.spans[timeline.spans["critical"]]
    took_s = path["end_s"] - path["start_s"]
    late_s = np.where(path["phase"] == Phase.COMPUTE, took_s - path["nominal_s"], 0)
    if late_s.sum() > _WORTH_SAYING * timeline.end_s:
        waits_s = np.bincount(path["node"], late_s)
        late = np.flatnonzero(waits_s > _SLIGHT_WAIT * waits_s.max())
        whom = timeline.name(late[0]) if len(late) == 1 else f"{len(late):,} workers"
        clauses.append(f"waited {show_time(waits_s[late].sum())} for {whom}")
    costs_s = {cause: took_s[np.isin(path["phase"], phases)].sum() for cause, phases in _CAUSES.items()}
    if costs_s[cause := max(costs_s, key=costs_s.__getitem__)] > 2 * _WORTH_SAYING * timeline.end_s:
        clauses.append(f"spent {costs_s[cause] / timeline.end_s:.0%} {cause}")
    tasks = timeline.spans["status"][timeline.spans["phase"] == Phase.COMPUTE]
    if moved := int((timeline.spans["status"][timeline.moved] == Status.DONE).sum()):
        clauses.append(f"moved {counted(moved, 'task')}")
    if dropped := int((tasks == Status.CANCELLED).sum()):
        clauses.append(f"cancelled {counted(dropped, 'task')}")
    return clauses


def round_starts_s(timeline: Timeline) -> Floats:
    """A job with iterations has several rounds. The master's count of results starts from 0 in each."""
    rows = timeline.progress
    starts_s: Floats = rows["time_s"][(rows["node"] == timeline.master) & (rows["have"] == 0)]
    return starts_s


def so_far(timeline: Timeline, now_s: float) -> tuple[float, str]:
    """How far a trial that has not ended is: as a share of the results that it needs, and in words."""
    if not (count := collected(timeline, now_s).get(timeline.master)):
        return 0.0, ""
    have, need = count
    number = np.searchsorted(round_starts_s(timeline), now_s, "right")
    prefix = f"round {number:,}: " if number > 1 else ""
    return min(have / max(need, 1), 1), f"{prefix}the master has {counted(have, 'result')} and needs {need:,}"


def collected(timeline: Timeline, now_s: float) -> dict[int, tuple[int, int]]:
    """By collector's node: the results that it has, and those it needs."""
    rows = timeline.progress[: np.searchsorted(timeline.progress["time_s"], now_s, "right")]
    latest = np.full(timeline.master + 1, -1)
    np.maximum.at(latest, rows["node"], np.arange(len(rows)))
    return {node: (have, need) for _, node, have, need in rows[latest[latest >= 0]].tolist()}


def margins(timeline: Timeline, layout: Layout, now_s: float) -> list[Note]:
    """For each lane: its collectors' progress, or else its worst slowdown so far."""
    notes = _slowdowns(timeline, layout, min(now_s, timeline.end_s))
    by_lane: dict[int, list[tuple[int, int]]] = {}
    counts = collected(timeline, now_s)
    for collector, count in counts.items():
        by_lane.setdefault(int(layout.lane_of[collector]), []).append(count)
    by_lane[0] = [counts[timeline.master]] if timeline.master in counts else []
    for lane, posts in by_lane.items():
        if posts and lane < len(notes):
            met = sum(have >= need for have, need in posts)
            text = "{}/{}".format(*posts[0]) if len(posts) == 1 else f"{met}/{len(posts)} racks"
            is_done = met == len(posts) if lane else timeline.completed and has_ended(timeline, now_s)
            notes[lane] = Note(text, GOOD if is_done else MUTED)
    return notes


def _slowdowns(timeline: Timeline, layout: Layout, now_s: float) -> list[Note]:
    """A task that has not finished, or never did, gives only a lower bound."""
    tasks = np.flatnonzero(timeline.spans["phase"] == Phase.COMPUTE)
    node, status, start_s, end_s, nominal_s = (
        timeline.spans[key][tasks] for key in ("node", "status", "start_s", "end_s", "nominal_s")
    )
    times = (np.minimum(end_s, now_s) - start_s) / np.where(nominal_s > 0, nominal_s, np.inf)
    lanes, finished = layout.lane_of[node], (status == Status.DONE) & (end_s <= now_s)
    worst, worst_finished = np.zeros((2, len(layout.lanes) + 1))
    np.maximum.at(worst, lanes, times)
    np.maximum.at(worst_finished, lanes, times * finished)
    return [
        Note(f"{_multiple(most, most > known)} slow" if most >= _STRAGGLER else "", SLOW, most)
        for most, known in zip(worst[:-1].tolist(), worst_finished.tolist())
    ]


def describe_span(timeline: Timeline, index: int) -> str:
    span = timeline.span(index)
    took_s = span.end_s - span.start_s
    what = f"{span.node} to {span.peer}" if span.peer else span.node
    facts = [f"{what}: {span.phase} from {show_time(span.start_s)} for {show_time(took_s)}"]
    if span.peer:
        facts.append(show_bytes(span.size_bytes))
    elif took_s and not span.nominal_s:
        facts.append("all of it a straggler's delay")
    elif took_s > span.nominal_s * 1.05:
        times = _multiple(took_s / span.nominal_s, span.status != "done")
        facts.append(f"{times} its normal {show_time(span.nominal_s)}")
    if index in timeline.moved:
        facts.append("taken over from another worker")
    elif span.phase == "compute":
        own = (timeline.spans["node"] == timeline.spans["node"][index]) & (
            timeline.spans["phase"] == Phase.COMPUTE
        )
        if own.sum() > 1:
            facts.append(f"task {own[: index + 1].sum():,} of this worker's {own.sum():,}")
    if span.status != "done":
        facts.append(span.status)
    if span.critical:
        facts.append("on the critical path")
    return ", ".join(facts)


def _multiple(times: float, is_lower_bound: bool) -> str:
    """At most seven characters."""
    form = ".1f" if times < 100 else ".0f" if times < 10_000 else ".0e"
    return f"{'>' if is_lower_bound else ''}{times:{form}}x"
