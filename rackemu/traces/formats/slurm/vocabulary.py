"""How sacct spells states, job numbers, times and column titles."""

import re
from collections.abc import Sequence

import polars as pl

from rackemu.traces.hints import Outcome
from rackemu.traces.tables.dates import readings
from rackemu.traces.tables.numbers import clock_seconds

_STATES: dict[Outcome, str] = {
    "ok": "COMPLETED",
    "failed": "FAILED NODE_FAIL BOOT_FAIL LAUNCH_FAILED OUT_OF_MEMORY PREEMPTED REQUEUED SPECIAL_EXIT",
    "killed": "CANCELLED TIMEOUT DEADLINE REVOKED",
    "unfinished": "RUNNING SUSPENDED COMPLETING CONFIGURING RESIZING STOPPED PENDING",
}
OUTCOMES = {state: outcome for outcome, states in _STATES.items() for state in states.split()}
# Fixed columns cut a long state short and end it with a plus.
_CUTS = [(state[:kept], state) for state in OUTCOMES for kept in range(5, len(state) + 1)]
SPELLINGS = {state: state for state in OUTCOMES} | {
    f"{cut}+": state
    for cut, state in _CUTS
    if len({OUTCOMES[whole] for part, whole in _CUTS if part == cut}) == 1
}
STATE = rf"({'|'.join(map(re.escape, SPELLINGS))})( by \d*\+?)?"
JOB = r"\d+(_\d+|_\[[^\]]*\]?|\+\d+)?(\.[\w-]*)?\+?"
MOMENT = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d"
SPAN = r"(\d+-)?(\d+:)?\d\d:\d\d"
NO_MOMENT = ["None", "Unknown"]
FREE_TEXT = ("constraints", "jobname", "comment", "admincomment", "submitline", "workdir", "extra")
"""Columns that may hold a bar, the likeliest first."""
TITLES = {
    "job": ["jobid", "jobidraw"],
    "status": ["state"],
    "duration": ["elapsed", "elapsedraw"],
    "start": ["start"],
    "end": ["end"],
    "host": ["nodelist"],
    "group": ["jobname"],
    "owner": ["partition", "user"],  # a step has neither
}


def any_cell(row: Sequence[str], pattern: str) -> bool:
    return any(re.fullmatch(pattern, text) for text in row)


def moments_s(texts: pl.Series) -> pl.Series:
    """In any SLURM_TIME_FORMAT that tells the day. A bare time of day is today's."""
    readers = (_standard_s, _numeric_s, _relative_s, lambda rest: readings(rest)[0] / 1e6)
    seconds, texts = pl.Series(dtype=pl.Float64).clear(len(texts)), texts.replace(NO_MOMENT, None)
    for reader in readers:
        if seconds.count() < texts.count():
            seconds = seconds.fill_null(reader(texts.set(seconds.is_not_null(), None)))
    return seconds


def _standard_s(texts: pl.Series) -> pl.Series:
    return texts.str.to_datetime("%Y-%m-%dT%H:%M:%S", strict=False).dt.epoch("s")


def _numeric_s(texts: pl.Series) -> pl.Series:
    compact = texts.str.extract(r"^\d{14}$", 0).str.to_datetime("%Y%m%d%H%M%S", strict=False).dt.epoch("s")
    return compact.fill_null(texts.str.extract(r"^\d{1,10}$", 0).cast(pl.Int64))


def _relative_s(texts: pl.Series) -> pl.Series:
    today_s = clock_seconds(texts.str.extract(r"^\d\d:\d\d:\d\d$", 0))
    return today_s.fill_null(clock_seconds(texts.str.extract(r"^Ystday (\d\d:\d\d)$") + ":00") - 86_400)
