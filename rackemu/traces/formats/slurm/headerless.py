"""Telling sacct's columns by their content. They are whatever --format asked for."""

import re
from collections.abc import Sequence
from itertools import permutations

import polars as pl

from rackemu.traces.formats.slurm.vocabulary import JOB, MOMENT, SPAN, STATE, any_cell, moments_s
from rackemu.traces.tables.numbers import clock_seconds

_XDMOD = {"job": 0, "start": 12, "end": 13, "duration": 14, "status": 16, "host": -2, "group": -1}
_NODE_LIST = r"([A-Za-z][\w.-]*)?(\d|\[[\d,-]+\])[\w.,\[\]-]*|None assigned"
_RESOURCE = r"\d+(\.\d+)?[KMGT][nc]?|.*=.*"
_Columns = Sequence[Sequence[str]]


def guessed_fields(rows: Sequence[Sequence[str]]) -> dict[str, int]:
    """A role is left out unless exactly one column could have it."""
    columns = list(zip(*rows))
    states, moments = _where(columns, STATE), _where(columns, f"{MOMENT}|Unknown|None", MOMENT)
    # Open XDMoD's documented --format is the commonest source of such files.
    if len(columns) in (25, 26) and states == [_XDMOD["status"]] and _XDMOD["end"] in moments:
        return {role: at % len(columns) for role, at in _XDMOD.items()}
    jobs = _where(columns, JOB, r"\d+[._].*") or _where(columns, JOB)[:1]
    taken = {*states, *moments, *jobs, *_where(columns, ".*", _RESOURCE)}
    words = [at for at in _where(columns, ".*", ".*[A-Za-z].*") if at not in taken]
    hosts = [at for at in _where(columns, _NODE_LIST) if at in words]
    hosts = [at for at in hosts if any_cell(columns[at], r".*\[.*|None assigned")] or hosts
    steps = [row for row in rows if jobs and row[jobs[0]].endswith((".batch", ".extern"))]
    names = [at for at in words if at not in hosts and all(row[at] in ("batch", "extern") for row in steps)]
    fields = {"job": jobs[:1], "status": states, "host": hosts, "group": names, **_times(columns, moments)}
    return {role: found[0] for role, found in fields.items() if len(found) == 1}


def _times(columns: _Columns, moments: list[int]) -> dict[str, list[int]]:
    """Elapsed looks like a time limit, and Start like Submit, but Elapsed is End less Start."""
    spans = _where(columns, f"{SPAN}|INVALID", SPAN)
    found = {"duration": spans if len(moments) < 2 else []}
    for start, end in permutations(moments[:8], 2):
        lengths = moments_s(pl.Series(columns[end])) - moments_s(pl.Series(columns[start]))
        most = 0.8 * lengths.count()
        elapsed = [at for at in spans if (lengths == clock_seconds(pl.Series(columns[at]))).sum() > most]
        only_two = not spans and len(moments) == 2 and (lengths >= 0).all()
        if (lengths > 0).any() and (elapsed or only_two):
            found = {"start": [start], "end": [end], "duration": elapsed[:1]}
    return found


def _where(columns: _Columns, every: str, some: str = ".+") -> list[int]:
    """The columns in which every cell fits one pattern, and some cell another."""
    fitting = [at for at, column in enumerate(columns) if all(re.fullmatch(every, text) for text in column)]
    return [at for at in fitting if any_cell(columns[at], some)]
