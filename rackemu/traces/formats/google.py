"""The `task_events` table of Google's 2011 cluster trace. An attempt may span shards."""

from collections.abc import Sequence

import polars as pl

from rackemu.traces.delimited import Schema
from rackemu.traces.hints import Hints
from rackemu.traces.model import COLUMNS, Trace, first_reason
from rackemu.traces.parts import Part

_SCHEMA = Schema(
    r"\d+,\d?,\d+,\d+,\d*,[0-8],[^,]*,\d?,\d*(,[-+.\deE]*){3},([01]?|True|False)",
    13,
    {"time_us": 0, "missing": 1, "job": 2, "index": 3, "machine": 4, "event": 5},
)
_SCHEDULE, _LOST = 1, 6
_ENDS = {2: "EVICT", 3: "FAIL", 4: "FINISH", 5: "KILL", 6: "LOST"}
_OUTCOMES = {2: "failed", 3: "failed", 4: "ok", 5: "killed"}
_AFTER_WINDOW_US = 2**63 - 1


def recognises(head: str) -> bool:
    return _SCHEMA.separator_in(head) is not None


def read(parts: Sequence[Part], hints: Hints) -> Trace:
    trace = Trace("google2011", group_noun="job")
    batches, window_end_us = [], 0
    for part in parts:
        for rows in _SCHEMA.rows(part):
            events = rows.cast(pl.Int64, strict=False).drop_nulls(["time_us", "job", "index", "event"])
            trace.skipped["unreadable_line"] += len(rows) - len(events)
            trace.skipped["after_the_window"] += int((events["time_us"] == _AFTER_WINDOW_US).sum())
            events = events.filter(pl.col("time_us") < _AFTER_WINDOW_US)
            window_end_us = max(window_end_us, events.select(pl.col("time_us").max()).item() or 0)
            batches.append(events.filter(pl.col("event").is_in([_SCHEDULE, *_ENDS])))
            trace.skipped["submit_or_update"] += len(events) - len(batches[-1])
    if batches:
        trace.add(_attempts(pl.concat(batches), window_end_us))
    return trace


def _attempts(events: pl.DataFrame, window_end_us: int) -> pl.DataFrame:
    time, event = pl.col("time_us"), pl.col("event")
    same_task = (pl.col("job") == pl.col("job").shift(-1)) & (pl.col("index") == pl.col("index").shift(-1))
    events = events.with_row_index("line").sort("job", "index", "time_us", "line")
    events = events.with_columns(
        is_synthesized=pl.col("missing").is_not_null()
        | (same_task & pl.col("missing").shift(-1).is_not_null()),
        end_us=pl.when(same_task).then(time.shift(-1)),
        end=pl.when(same_task).then(event.shift(-1)),
    )
    closes_one = ((event == _SCHEDULE) & (pl.col("end") != _SCHEDULE)).shift().fill_null(False)
    running = pl.col("end").is_null()
    return (
        events.filter(~closes_one)
        .sort("line")
        .select(
            first_reason(
                ended_without_schedule=event != _SCHEDULE,
                scheduled_again=pl.col("end") == _SCHEDULE,
                started_before_window_and_unfinished=(time == 0) & running,
                started_before_window_and_ended=time == 0,
                # Google made up the events that its monitoring missed, at the time that it noticed.
                lost_with_no_known_outcome=pl.col("end") == _LOST,
                time_only_a_bound=pl.col("is_synthesized"),
            ),
            outcome=pl.col("end").replace_strict(
                _OUTCOMES, default="unfinished", return_dtype=COLUMNS["outcome"]
            ),
            status=pl.col("end").replace_strict(_ENDS, default=None),
            start_s=time / 1e6,
            duration_s=(pl.col("end_us").fill_null(window_end_us) - time) / 1e6,
            task="index",
            group=pl.col("job").cast(pl.String),
            host=pl.col("machine").cast(pl.String),
        )
    )
