"""The machines that a selection ran on, and how many tasks each ran at once."""

import polars as pl

from rackemu.names import natural_key
from rackemu.traces.model import FAILED
from rackemu.traces.overlap import most_at_once
from rackemu.traces.selection import Selection


def machines(selection: Selection) -> pl.DataFrame:
    """The hosts, rack by rack in natural order, numbered in a `machine` column. Empty if none is named."""
    trace = selection.trace
    if not trace.has("host"):
        return pl.DataFrame()
    places = trace.by_machine(selection.attempts.select(trace.place).unique()).drop_nulls("host").unique()
    labels = pl.all().cast(pl.String)
    keys = [pl.Series(list(map(natural_key, column))) for column in places.select(labels.fill_null(""))]
    return places.sort(*keys, labels).with_row_index("machine")


def placed(selection: Selection, attempts: pl.DataFrame, hosts: pl.DataFrame) -> pl.DataFrame:
    """The attempts with their `machine`. One that names no host is given the number past the last."""
    if hosts.is_empty():
        return attempts.with_columns(machine=0)
    rows = selection.trace.by_machine(attempts)
    rows = rows.join(hosts, selection.trace.place, "left", nulls_equal=True, maintain_order="left")
    return rows.with_columns(pl.col("machine").fill_null(len(hosts)))


def task_slots(selection: Selection, hosts: pl.DataFrame, in_rounds: bool) -> list[int]:
    """For each host, or for the whole cluster if there are none: the most tasks of one group at once."""
    trace, rows = selection.trace, placed(selection, selection.recorded, hosts)
    if in_rounds or (hosts.is_empty() and not trace.has("start_s")):
        at_once = rows.filter(~FAILED).group_by("group", "machine").agg(at_once=pl.len())
    elif trace.has("start_s"):
        at_once = most_at_once(rows, ["group", "machine"])
    else:
        return [1] * len(hosts)
    slots = dict(at_once.group_by("machine").agg(pl.col("at_once").max()).iter_rows())
    if trace.slots and trace.has("executor"):
        # Spark logs a task's end only after the next has started on its core, so overlaps overcount.
        executors = rows.select("machine", "executor").unique().group_by("machine").agg("executor")
        for machine, names in executors.iter_rows():
            if all(name in trace.slots for name in names):
                slots[machine] = min(slots.get(machine, 1), sum(trace.slots[name] for name in names))
    return [max(1, slots.get(machine, 1)) for machine in range(max(len(hosts), 1))]
