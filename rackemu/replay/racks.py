"""The racks on which to replay a trace."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from rackemu.names import counted
from rackemu.traces.machines import task_slots
from rackemu.traces.selection import Selection

MOST_WORKERS = 2000
_FOR_A_LONE_SLOT = [8]


class Racks(NamedTuple):
    sizes: list[int]
    slots: int
    """How many the trace had, which `sizes` may fall short of."""
    how: str
    host_sizes: list[int] | None = None
    """By rack, where it is known which workers share a host."""


def racks_for(selection: Selection, hosts: pl.DataFrame, in_rounds: bool) -> Racks:
    slots = task_slots(selection, hosts, in_rounds)
    workers = sum(slots)
    how = _what_a_worker_is(len(hosts), slots, overlap_known=in_rounds or selection.trace.has("start_s"))
    if workers == 1:
        return Racks(_FOR_A_LONE_SLOT, 1, f"{how} No scheme can help one worker, so the replay uses 8.")
    host_sizes = None
    if "rack" in hosts.columns and hosts["rack"].n_unique() > 1:
        by_rack = hosts.with_columns(slots=pl.Series(slots)).group_by("rack", maintain_order=True)
        sizes = by_rack.agg(pl.col("slots").sum())["slots"].to_list()
        how += f" The {len(sizes):,} racks come from the trace."
        alike = by_rack.agg(pl.col("slots").first(), kinds=pl.col("slots").n_unique())
        host_sizes = [size if kinds == 1 else 1 for size, kinds in alike.select("slots", "kinds").rows()]
    else:
        sizes = [workers]
        host_sizes = [slots[0]] if len(hosts) and len(set(slots)) == 1 and not in_rounds else None
    if workers > MOST_WORKERS:
        fitting = int(np.searchsorted(np.cumsum(sizes), MOST_WORKERS, side="right"))
        sizes = (
            sizes[:fitting]
            if fitting > 1
            else [min(size, MOST_WORKERS // len(sizes[:2])) for size in sizes[:2]]
        )
        how += (
            f" To save time, the replay uses only {sum(sizes):,} workers; --set cluster.workers gives more."
        )
        host_sizes = host_sizes and [math.gcd(*pair) for pair in zip(host_sizes, sizes)]
    return Racks(sizes, workers, how, host_sizes)


def _what_a_worker_is(hosts: int, slots_by_host: list[int], overlap_known: bool) -> str:
    workers = sum(slots_by_host)
    slots_each = slots_by_host[0] if hosts > 1 and len(set(slots_by_host)) == 1 else None
    if overlap_known and hosts:
        slots = f"{counted(slots_each, 'task slot')} each" if slots_each else counted(workers, "task slot")
        had = f"{counted(hosts, 'host')} with {slots}"
        return f"A worker is a task slot. Going by the most tasks that ran at once, the trace has {had}."
    if overlap_known:
        return (
            f"A worker is a task slot. The trace names no hosts, but ran {counted(workers, 'task')} at once."
        )
    if hosts:
        return f"A worker is one of the trace's {counted(hosts, 'host')}."
    return f"The trace names no hosts, so each of its {workers:,} tasks gets a worker of its own."
