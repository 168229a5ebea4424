"""From the attempts of one group of a trace to a Stage."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np
import polars as pl

from rackemu import limits
from rackemu.arrays import Floats, Ints
from rackemu.errors import InputError
from rackemu.schemes.speculative.lateness import Rule
from rackemu.stages.histories import failures_of, histories_of, work_of
from rackemu.stages.seating import ROUNDING_S, Seat, dispatch_gaps, late_launches, seats_of, times_away
from rackemu.stages.stage import Slot, Spell, Stage, Tasks
from rackemu.traces.causes import Causes, causes_of
from rackemu.traces.model import SUCCEEDED, Trace

_SLOWDOWNS = 2000
_LATE = 0.05
"""Of the stage's time. Slots that stood idle for less were only slow to be filled."""
_ASSUMED_OVERHEAD = 0.01
"""Of the median task, where the trace does not show it."""


@dataclass(frozen=True)
class Recording:
    """A stage, and what else its trace says of it."""

    stage: Stage
    slow_hosts: dict[str, float]
    """Each one's factor, the slowest first."""
    has_sizes: bool
    is_overhead_measured: bool
    is_one_wave: bool
    gc_share: float
    """Of the noise, what garbage collection beyond the usual explains."""
    proven_share: float
    """Of the noise, what a faster copy of the same task shows not to be the task's own."""


@lru_cache(maxsize=2)
def recording_of(trace: Trace, group: str) -> Recording:
    attempts = _in_launch_order(trace, group)
    origin_s = attempts["start_s"][0] if "start_s" in attempts.columns else 0.0
    rebased = attempts.with_columns(pl.col("^start_s$") - origin_s)
    seats = seats_of(rebased, trace, origin_s)
    starts_s, ends_s, seat_of = _placed(seats, len(attempts))
    done = attempts.select(SUCCEEDED).to_series().to_numpy()
    ready_s = min(max(trace.input_ready_s.get(group, origin_s) - origin_s, 0.0), ends_s[done].min())
    histories = histories_of(attempts, starts_s, ends_s)
    mains, winners, firsts = np.array([(one.main, one.winner, one.first) for one in histories]).T
    ends_s[mains] = ends_s[winners]  # one that lost to its copy would have run at least that long

    times_s = np.maximum(ends_s - np.maximum(starts_s, ready_s), 0.0)
    causes = causes_of(attempts.with_columns(duration_s=times_s), trace)
    warm_s, factors = np.maximum(times_s - causes.warm_up_s, 0.0), causes.host_factor
    succeeds = np.array([history.succeeds for history in histories])
    work_s = work_of(attempts, warm_s / factors, causes.expected_s)[winners] * succeeds
    main_noise_s, winner_noise_s = (
        _beyond(warm_s[rows], work_s * factors[rows]) for rows in (mains, winners)
    )
    launches_s = starts_s[firsts] * ("start_s" in attempts.columns)
    is_late = late_launches(seats, launches_s, _LATE * ends_s[done].max())
    tasks = Tasks(
        work_s,
        main_noise_s * succeeds,
        np.where(mains == winners, np.nan, winner_noise_s),
        succeeds,
        np.maximum.accumulate(launches_s * is_late),
        failures_of(histories, starts_s, ends_s),
    )

    last_launch_s = float(launches_s[~is_late].max())
    task_s = float(np.median(times_s[done]))
    dispatch_s, longest_dispatch_s = dispatch_gaps(seats, last_launch_s, task_s)
    spells = _spells(tasks, seat_of[mains], ends_s[mains], factors[mains])
    hosts, slots = _slots(seats, causes, spells, last_launch_s, longest_dispatch_s)
    overhead_s = _overhead_s(attempts, causes)
    stage = Stage(
        tasks,
        slots,
        _rack_sizes(seats),
        _slowdowns(tasks),
        dispatch_s,
        float(ready_s),
        min(_ASSUMED_OVERHEAD * task_s, times_s[done].min()) if overhead_s is None else overhead_s,
        Rule(*trace.speculation) if trace.speculation else None,
    )
    slow = sorted((slot for slot in slots if slot.host_factor > 1), key=lambda slot: -slot.host_factor)
    noise_s = float(tasks.noise_s.sum()) or 1.0
    return Recording(
        stage,
        {str(hosts[slot.host]): slot.host_factor for slot in slow},
        causes.has_sizes,
        overhead_s is not None,
        len(set(seat_of[mains].tolist())) == len(mains),
        _gc_s(attempts[mains], tasks) / noise_s,
        float(tasks.noise_s[mains != winners].sum()) / noise_s,
    )


def _in_launch_order(trace: Trace, group: str) -> pl.DataFrame:
    """With no start times, unless every attempt has one on the same clock."""
    attempts = trace.attempts.filter(pl.col("group") == group)
    if len(attempts) > limits.STAGE_ATTEMPTS:
        raise InputError(
            f"{trace.name}: {len(attempts):,} attempts in one {trace.group_noun} is past the limit of "
            f"{limits.STAGE_ATTEMPTS:,} for a replay; --sample pooled draws stragglers from them"
        )
    if trace.has("task"):  # an attempt that was cut short has the size of its task
        sizes = [pl.col(name) for name in ("size", "records") if trace.has(name)]
        known = pl.col("task").is_not_null()
        attempts = attempts.with_columns(
            size.fill_null(pl.when(known).then(size.max().over("task"))) for size in sizes
        )
    if trace.has_one_clock:
        timed = attempts.drop_nulls("start_s")
        if timed.select(SUCCEEDED.sum()).item() == attempts.select(SUCCEEDED.sum()).item():
            return timed.sort("start_s", *(["task"] if trace.has("task") else []), maintain_order=True)
    return attempts.drop("start_s", strict=False)


def _placed(seats: Sequence[Seat], attempts: int) -> tuple[Floats, Floats, Ints]:
    """By attempt: its start, its end and its seat."""
    turns = np.array([(*turn, number) for number, seat in enumerate(seats) for turn in seat.own])
    starts_s, ends_s, _, seat_of = turns[np.argsort(turns[:, 2])].T.copy()
    return starts_s, ends_s, seat_of.astype(np.int64)


def _rack_sizes(seats: Sequence[Seat]) -> tuple[int, ...]:
    """Seats of no known rack come first, and count towards the first that is known."""
    first = next((seat.rack for seat in seats if seat.rack), None)
    return tuple(len(list(rack)) for _, rack in groupby(seat.rack or first for seat in seats))


def _beyond(took_s: Floats, due_s: Floats) -> Floats:
    return np.where(took_s > due_s + ROUNDING_S, took_s - due_s, 0.0)


def _spells(tasks: Tasks, seats: Ints, ends_s: Floats, host_factors: Floats) -> dict[int, list[Spell]]:
    """By seat. The other arguments are of each task's main attempt."""
    noisy, spells = np.flatnonzero(tasks.noise_s), defaultdict(list)
    due_s = (tasks.work_s * host_factors)[noisy]
    took_s = due_s + tasks.noise_s[noisy]
    columns = ends_s[noisy] - took_s, ends_s[noisy], due_s / took_s
    for seat, *spell in zip(seats[noisy].tolist(), *(column.tolist() for column in columns)):
        spells[seat].append(Spell(*spell))
    return spells


def _slots(
    seats: Sequence[Seat],
    causes: Causes,
    spells: dict[int, list[Spell]],
    last_launch_s: float,
    longest_dispatch_s: float,
) -> tuple[list[str | None], list[Slot]]:
    """And the hosts' names. Where the trace names none, each slot is a host."""
    keys = [(seat.rack, seat.host, number if seat.host is None else 0) for number, seat in enumerate(seats)]
    hosts = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    rows = [[turn.row or 0 for turn in seat.own] for seat in seats]
    factors = {key: causes.host_factor.item(own[0]) for key, own in zip(keys, rows) if own}
    warm_ups_s = [float(causes.warm_up_s[own].sum()) if own else None for own in rows]
    usual_warm_up_s = float(np.median([seconds for seconds in warm_ups_s if seconds is not None]))
    slots = [
        Slot(
            hosts[key],
            factors.get(key, 1.0),
            usual_warm_up_s if warm_up_s is None else warm_up_s,
            times_away(seat, last_launch_s, longest_dispatch_s),
            sorted(spells.get(number, ())),
            own[0] if own else len(causes.host_factor),
        )
        for number, (seat, key, own, warm_up_s) in enumerate(zip(seats, keys, rows, warm_ups_s))
    ]
    return [host for _, host, _ in hosts], slots


def _slowdowns(tasks: Tasks) -> Floats:
    """Tasks count by their work, or a hiccup in a tiny one would stand for a long delay."""
    working = tasks.work_s > 0
    if not working.any():
        return np.ones(1)
    work_s = tasks.work_s[working]
    slowdowns = 1 + tasks.noise_s[working] / work_s
    order, shares = np.argsort(slowdowns), (np.arange(_SLOWDOWNS) + 0.5) / _SLOWDOWNS
    sample: Floats = slowdowns[order][np.searchsorted(np.cumsum(work_s[order]), shares * work_s.sum())]
    return sample


def _overhead_s(attempts: pl.DataFrame, causes: Causes) -> float | None:
    launches_s = attempts.filter(SUCCEEDED, causes.warm_up_s == 0).get_column(
        "launch_s", default=pl.Series([])
    )
    if launches_s.count():
        return max(float(np.median(launches_s.drop_nulls().to_numpy())), causes.fixed_s)
    return causes.fixed_s or None


def _gc_s(mains: pl.DataFrame, tasks: Tasks) -> float:
    if "gc_s" not in mains.columns:
        return 0.0
    gc_s = mains["gc_s"].fill_null(0).to_numpy()
    return float(np.clip(gc_s - np.median(gc_s), 0.0, tasks.noise_s).sum())
