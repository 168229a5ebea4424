"""Mapping the hosts of a trace onto the workers of a cluster, and saying how it was done."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from rackemu.arrays import Ints
from rackemu.errors import InputError
from rackemu.names import counted
from rackemu.stragglers.redraw import Attempts, PoolDraw, RoundDraw
from rackemu.stragglers.source import Sampler, Streams
from rackemu.traces.machines import machines, placed, task_slots
from rackemu.traces.model import CENSORED, FAILED, SUCCEEDED, by_reason
from rackemu.traces.selection import Selection
from rackemu.traces.survival import Survival

_TOO_FAST = 0.1
"""Of its round's median. Such an attempt did not do the round's work."""


def no_faster_than_healthy(selection: Selection, in_rounds: bool) -> Selection:
    """A task that took less than the usual had less to do. In a round, all have the same."""
    slowdown = pl.col("slowdown")
    usual = slowdown.filter(SUCCEEDED).median().over("group") if in_rounds else pl.lit(1.0)
    is_too_fast = SUCCEEDED & (slowdown < (_TOO_FAST if in_rounds else 1) * usual)
    attempts = selection.attempts.with_columns(slowdown=pl.when(is_too_fast).then(usual).otherwise(slowdown))
    return replace(selection, attempts=attempts)


def replay_sampler(
    selection: Selection, sample: str, rack_sizes: Sequence[int], streams: Streams, relative: bool, lost: bool
) -> Sampler:
    rows = selection.attempts.with_columns(value="slowdown" if relative else "duration_s")
    workers, rounds = sum(rack_sizes), None
    draw: PoolDraw | RoundDraw
    if sample == "rounds":
        draw, how = _rounds(selection, rows, workers, streams, lost)
        rounds = len(selection.groups)
    elif sample == "hosts":
        draw, how = _hosts(selection, rows, rack_sizes, streams, lost)
    else:
        draw = PoolDraw(
            _attempts(rows, lost), streams, np.zeros(workers, np.int64), np.full(workers, len(rows))
        )
        how = f"Every worker draws from the same {counted(len(rows), 'attempt')}."
    trace = selection.trace
    column = trace.columns.get("duration", "duration")
    named = "" if column.lower().startswith("duration") else f" (column {column})"
    notes = [f"Replaying {trace.name}{named}: {selection.title}. {how}", *selection.notes]
    notes += [*_caveats(selection, draw.attempts), *trace.notes]
    values = draw.attempts.values
    return Sampler(draw, rounds, notes, workers, None if rounds else values[np.isfinite(values)])


def _rounds(
    selection: Selection, rows: pl.DataFrame, workers: int, streams: Streams, lost: bool
) -> tuple[RoundDraw, str]:
    noun = "host"
    if len(hosts := machines(selection)):
        rows, count = placed(selection, rows, hosts), len(hosts)
    else:
        rows, noun = rows.with_columns(machine=pl.int_range(pl.len()).over("group")), "row"
        count = rows["machine"].n_unique()
    order = pl.col("group").cast(pl.String).cast(pl.Enum(selection.groups)).to_physical()
    begun = ["start_s"] if selection.trace.has("start_s") else []
    rows = rows.with_columns(round=order).sort("round", "machine", *begun, maintain_order=True)
    slots = task_slots(selection, hosts, in_rounds=True) if len(hosts) else [1] * count
    by_slot = count < sum(slots) <= workers  # a host's slots are neighbours, and so stay in its rack
    worker_hosts, turns = _seats(slots if by_slot else [1] * count, workers)
    round_starts = np.searchsorted(rows["round"].to_numpy(), np.arange(len(selection.groups) + 1))
    draw = RoundDraw(
        _attempts(rows, lost), streams, round_starts, _ints(rows["machine"]), worker_hosts, turns
    )
    how = f"Each trial replays one {selection.trace.group_noun}, with {noun} i as worker i"
    if by_slot:
        how = f"Each trial replays one {selection.trace.group_noun}, with a worker for each task of each host"
        if sum(slots) < workers:
            how += f"; these {sum(slots):,} are repeated in turn to fill {workers:,}"
    elif workers < count:
        how += f"; only the first {workers:,} of {count:,} {noun}s are used"
    elif workers > count:
        how += f"; its {counted(count, noun)} are repeated in turn to fill {workers:,} workers"
    used = min(workers, count)
    present = rows.filter(pl.col("machine") < used).select("round", "machine").n_unique()
    if gaps := used * len(selection.groups) - present:
        how += f"; where a {noun} is absent ({counted(gaps, 'time')}), its worker draws from those present"
    return draw, f"{how}."


def _seats(slots: Sequence[int], workers: int) -> tuple[Ints, Ints]:
    """For each worker, its host and how many earlier workers have the same one."""
    laps, slot = np.divmod(np.arange(workers), sum(slots))
    hosts = np.repeat(np.arange(len(slots)), slots)[slot]
    return hosts, laps * np.take(slots, hosts) + slot - np.cumsum([0, *slots])[hosts]


def _hosts(
    selection: Selection, rows: pl.DataFrame, rack_sizes: Sequence[int], streams: Streams, lost: bool
) -> tuple[PoolDraw, str]:
    hosts = machines(selection)
    if not len(hosts):
        raise InputError(f'{selection.trace.name}: the selected attempts name no host; use sample = "pooled"')
    rows = placed(selection, rows, hosts).sort("machine", maintain_order=True)
    starts = np.searchsorted(rows["machine"].to_numpy(), np.arange(len(hosts) + 1))
    workers = sum(rack_sizes)
    host_racks = hosts["rack"].rle().struct.field("len").to_list() if "rack" in hosts.columns else []
    how = "Each worker draws from the task times of its own host"
    if len(host_racks) > 1:
        firsts = np.cumsum([0, *host_racks])
        sources = [rack % len(host_racks) for rack in range(len(rack_sizes))]
        own = np.concatenate(
            [firsts[rack] + _spread(host_racks[rack], size) for rack, size in zip(sources, rack_sizes)]
        )
        how += f"; {counted(len(rack_sizes), 'rack')} take the trace's {len(host_racks):,} racks in turn"
    elif len(hosts) == len(rack_sizes) < workers:
        own = np.repeat(np.arange(len(hosts)), rack_sizes)
        how += ", and each rack stands for one host"
    else:
        own = _spread(len(hosts), workers)
    if (used := len(np.unique(own))) < len(hosts):
        how += f"; only {used:,} of {len(hosts):,} hosts are used, the first by name"
    if used < workers and (len(host_racks) > 1 or len(hosts) != len(rack_sizes)):
        how += f"; {workers:,} workers share {counted(used, 'host')}, neighbours taking the same one"
    if unplaced := len(rows) - int(starts[-1]):
        how += f"; {counted(unplaced, 'attempt')} with no host are left out"
    return PoolDraw(_attempts(rows, lost), streams, starts[own], starts[own + 1]), f"{how}."


def _spread(hosts: int, workers: int) -> Ints:
    return np.arange(workers) * min(hosts, workers) // workers


def _ints(column: pl.Series) -> Ints:
    return column.cast(pl.Int64).to_numpy(writable=True)


def _attempts(rows: pl.DataFrame, lost: bool) -> Attempts:
    flags = rows.select(failed=FAILED, censored=CENSORED)
    values, failed, censored = (column.to_numpy(writable=True) for column in (rows["value"], *flags))
    survival = Survival.estimate(values[~failed], censored[~failed]) if censored.any() else None
    return Attempts(values, failed, censored, survival, lost)


def _caveats(selection: Selection, attempts: Attempts) -> list[str]:
    notes, timed = [], FAILED & ((pl.col("duration_s") > 0) | attempts.lost)
    failed, censored = selection.attempts.select(failed=timed.sum(), censored=CENSORED.sum()).row(0)
    if censored:
        longest = attempts.values[~attempts.censored & ~attempts.failed].max()
        open_ended = int((attempts.values[attempts.censored] >= longest).sum())
        notes.append(
            f"Killed or unfinished attempts ({censored:,}) would have run for longer than the trace shows."
            " Each gets a time drawn from the attempts that ran longer (a Kaplan-Meier estimate)."
            + (
                f" Those that outlasted every finished attempt ({open_ended:,}) get the longest time seen,"
                " so the real tail is longer."
                if open_ended
                else ""
            )
        )
    if failed:
        fate = (
            "never return a result"
            if attempts.lost
            else "cost their time and are tried again on the same worker"
        )
        notes.append(f"Failed attempts ({failed:,}) {fate}.")
    unused = selection.trace.not_counted + selection.trace.skipped
    del unused["unfinished"]
    if unused:
        notes.append(f"Rows of the trace that are not used: {by_reason(unused)}.")
    return notes
