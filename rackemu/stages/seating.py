"""Which slot each recorded attempt ran on, and when each slot was not free for the stage."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import chain, pairwise
from math import inf
from typing import NamedTuple

import numpy as np
import polars as pl

from rackemu.arrays import Bools, Floats
from rackemu.names import natural_key
from rackemu.stages.stage import Away
from rackemu.traces.model import END_S, Executor, Trace

ROUNDING_S = 1e-6
_LOGGING_LAG, _LONGEST_LAG_S = 0.2, 0.1
"""Spark logs a task's end only after the next has started on its core: within this share and time."""
_USUAL_GAPS = 4
"""A gap of up to this many usual ones is the scheduler's own delay."""
_Place = tuple[str | None, str | None, str | None]
"""A rack, a host and an executor."""


class Turn(NamedTuple):
    """An attempt on a slot."""

    start_s: float
    end_s: float
    row: int | None
    """Among the stage's attempts. None for one of another stage."""


class Seat(NamedTuple):
    rack: str | None
    host: str | None
    turns: list[Turn]
    added_s: float = -inf
    removed_s: float = inf

    @property
    def own(self) -> list[Turn]:
        return [turn for turn in self.turns if turn.row is not None]


def seats_of(attempts: pl.DataFrame, trace: Trace, origin_s: float) -> list[Seat]:
    """Rack by rack, and host by host. `attempts` are in order of start, which counts from `origin_s`."""
    places = [
        pl.col(name) if trace.has(name) else pl.lit(None, pl.Categorical).alias(name)
        for name in ("rack", "host", "executor")
    ]
    if "start_s" not in attempts.columns:
        return _without_a_clock(attempts.select(*places, "duration_s"))
    span_s = attempts.select(END_S.max()).item()
    rows = attempts.select(*places, "start_s", end_s=END_S, row=pl.int_range(pl.len()))
    turns: defaultdict[_Place, list[Turn]] = defaultdict(list)
    if trace.slots:  # the executors' cores are known, so idle ones count, and other stages take some
        others = trace.attempts.with_columns(pl.col("start_s") - origin_s).filter(
            pl.col("group") != attempts["group"][0], pl.col("start_s") < span_s, END_S > 0
        )
        rows = pl.concat([rows, others.select(*places, "start_s", end_s=END_S)], how="diagonal")
    for rack, host, executor, *turn in rows.sort("start_s", maintain_order=True).iter_rows():
        turns[rack, host, executor].append(Turn(*turn))
    used = {executor for *_, executor in turns}
    for name, (host, added_s, removed_s) in trace.executors.items():
        if name not in used and added_s < origin_s + span_s <= removed_s:
            turns[None, host, name] = []
    lag = _LOGGING_LAG if trace.format.startswith("spark") else 0.0
    cores = {place: trace.slots.get(place[2] or "", 0) for place in sorted(turns, key=_in_natural_order)}
    lines = {place: _lines(turns[place], count, lag) for place, count in cores.items()}
    had_to_wait = any(sum(turn.row is not None for turn in line) > 1 for line in chain(*lines.values()))
    # If tasks waited although no executor was ever full, then a task takes more than the log says.
    counts_cores = not had_to_wait or any(len(lines[place]) == count for place, count in cores.items())
    seats: list[Seat] = []
    for place, count in cores.items():
        _, added_s, removed_s = trace.executors.get(place[2] or "", Executor())
        idle: list[list[Turn]] = [[] for _ in range(count - len(lines[place]))] if counts_cores else []
        seats += (
            Seat(*place[:2], line, added_s - origin_s, removed_s - origin_s)
            for line in [*lines[place], *idle]
        )
    return seats


def _in_natural_order(place: _Place) -> list[str]:
    return [natural_key(name or "") for name in place]


def _without_a_clock(attempts: pl.DataFrame) -> list[Seat]:
    """A host is one slot. With no hosts either, each attempt has its own."""
    seats: dict[tuple[_Place, int], Seat] = {}
    for row, (rack, host, executor, duration_s) in enumerate(attempts.iter_rows()):
        key = (rack, host, executor), row if host is None else 0
        turns = seats.setdefault(key, Seat(rack, host, [])).turns
        start_s = turns[-1].end_s if turns else 0.0
        turns.append(Turn(start_s, start_s + duration_s, row))
    return [seats[key] for key in sorted(seats, key=lambda key: _in_natural_order(key[0]))]


def _lines(turns: Sequence[Turn], cores: int, lag: float) -> list[list[Turn]]:
    """An executor's turns, slot by slot. A stage keeps to the slots that it has had, as far as it can."""
    lines: list[list[Turn]] = []
    busy: list[tuple[float, int]] = []
    free: dict[bool, list[int]] = {True: [], False: []}
    for turn in turns:
        while busy and busy[0][0] <= turn.start_s + ROUNDING_S:
            slot = heappop(busy)[1]
            free[lines[slot][-1].row is None].append(slot)
        alike, unlike = free[turn.row is None], free[turn.row is not None]
        if alike or unlike:
            slot = (alike or unlike).pop()
        elif busy and (len(lines) == cores or _is_ending(lines[busy[0][1]][-1], turn.start_s, lag)):
            slot = heappop(busy)[1]
            lines[slot][-1] = lines[slot][-1]._replace(end_s=turn.start_s)
        else:
            slot = len(lines)
            lines.append([])
        lines[slot].append(turn)
        heappush(busy, (turn.end_s, slot))
    return lines


def _is_ending(turn: Turn, now_s: float, lag: float) -> bool:
    return turn.end_s - now_s < min(lag * (turn.end_s - turn.start_s), _LONGEST_LAG_S)


def late_launches(seats: Sequence[Seat], launches_s: Floats, long_s: float) -> Bools:
    """Which launches, given in order, came when slots enough for them had stood idle for `long_s`.

    It was then not a slot that they waited for, so no faster task brings them forward.
    """
    idle = [
        (before.end_s + long_s, min(after.start_s, seat.removed_s))
        for seat in seats
        if seat.own
        for before, after in pairwise([*seat.turns, Turn(inf, inf, None)])
    ]
    begins_s, ends_s = np.sort(np.array([one for one in idle if one[0] < one[1]]).reshape(-1, 2), axis=0).T
    idle_slots = np.searchsorted(begins_s, launches_s) - np.searchsorted(ends_s, launches_s)
    used_slots = np.searchsorted(sorted(seat.own[0].start_s for seat in seats if seat.own), launches_s)
    late: Bools = (idle_slots >= np.arange(len(launches_s), 0, -1)) | (2 * idle_slots > used_slots)
    return late


def dispatch_gaps(seats: Sequence[Seat], last_launch_s: float, task_s: float) -> tuple[float, float]:
    """The scheduler's mean delay between two tasks on a slot, and the longest that counts as such."""
    gaps_s = np.array(
        [
            max(after.start_s - before.end_s, 0.0)
            for seat in seats
            for before, after in pairwise(seat.turns)
            if before.row is not None and after.row is not None and after.start_s <= last_launch_s
        ]
    )
    longest_s = min(max(_USUAL_GAPS * np.median(gaps_s), task_s / 100), task_s) if len(gaps_s) else 0.0
    short_s = gaps_s[gaps_s <= longest_s]
    return float(short_s.mean()) if len(short_s) else 0.0, float(longest_s)


def times_away(seat: Seat, last_launch_s: float, longest_dispatch_s: float) -> list[Away]:
    """When it ran other stages, did not exist, or was given no task although some were waiting."""
    away = [Away(turn.start_s, turn.end_s) for turn in seat.turns if turn.row is None]
    own = seat.own
    if seat.added_s > 0 and not own:
        away.append(Away(0.0, seat.added_s))
    merged: list[Away] = []
    for start_s, end_s in sorted([*away, *_passed_over(own, last_launch_s, longest_dispatch_s)]):
        if merged and start_s <= merged[-1].end_s:
            merged[-1] = Away(merged[-1].start_s, max(end_s, merged[-1].end_s))
        else:
            merged.append(Away(max(start_s, 0.0), end_s))
    return merged


def _passed_over(own: Sequence[Turn], last_launch_s: float, longest_dispatch_s: float) -> Iterator[Away]:
    free_s, allowed_s = 0.0, 0.0
    for start_s, end_s, _ in [*own, Turn(inf, inf, None)]:
        if (until_s := min(start_s, last_launch_s)) - free_s > allowed_s:
            yield Away(free_s, until_s)
        free_s, allowed_s = end_s, longest_dispatch_s
