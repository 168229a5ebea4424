"""`sacct --json`, as the cells that `sacct --parsable2` would give."""

import re

import msgspec
import polars as pl

from rackemu.traces.json_stream import has_keys, json_records
from rackemu.traces.parts import Part

_ROLES = ("job", "group", "status", "start", "end", "duration", "host")


class _Number(msgspec.Struct, gc=False):
    number: int = 0


class _Time(msgspec.Struct, gc=False):
    start: int | _Number = 0
    end: int | _Number = 0
    elapsed: int | None = None


class _State(msgspec.Struct, gc=False):
    current: str | list[str] = ""
    """From Slurm 23.02 a list: the state, and then any flags."""


class _Job(msgspec.Struct, gc=False):
    job_id: int
    state: _State
    time: _Time
    name: str | None = None
    nodes: str | None = None


class _Output(msgspec.Struct):
    jobs: list[_Job]


def is_sacct_json(head: str) -> bool:
    return has_keys(head, "jobs", "job_id") and bool(
        re.search(r'"state"\s*:\s*\{\s*"(current|reason)"', head)
    )


def cells_in_json(part: Part) -> pl.DataFrame:
    rows = []
    for job in (job for output in json_records(part, _Output, "sacct --json") for job in output.jobs):
        state, time = job.state.current, job.time
        status = state if isinstance(state, str) else " ".join(state)
        elapsed = None if time.elapsed is None else str(time.elapsed)
        rows.append(
            (str(job.job_id), job.name, status, _moment(time.start), _moment(time.end), elapsed, job.nodes)
        )
    return pl.DataFrame(rows, dict.fromkeys(_ROLES, pl.String), orient="row")


def _moment(value: int | _Number) -> str:
    """0 stands for none, and so do the two largest numbers of 32 bits."""
    seconds = value if isinstance(value, int) else value.number
    return str(seconds) if 0 < seconds < 2**32 - 2 else "None"
