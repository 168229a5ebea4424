"""What `hyperfine --export-json` writes: for each command, the time of every run, in seconds."""

from collections.abc import Sequence
from itertools import chain, repeat

import msgspec
import polars as pl

from rackemu.traces.hints import Hints
from rackemu.traces.json_stream import has_keys, json_records
from rackemu.traces.model import Trace, first_reason
from rackemu.traces.parts import Part

_ROW = {"group": pl.String, "duration_s": pl.Float64, "outcome": pl.String}


class _Result(msgspec.Struct):
    command: str
    times: list[float]
    exit_codes: list[int | None] = []


class _Export(msgspec.Struct):
    results: list[_Result]


def recognises(head: str) -> bool:
    return has_keys(head, "results", "command", "mean", "times")


def read(parts: Sequence[Part], hints: Hints) -> Trace:
    rows = [
        (result.command, seconds, "ok" if code == 0 else "failed")
        for part in parts
        for export in json_records(part, _Export, "hyperfine")
        for result in export.results
        for seconds, code in zip(result.times, chain(result.exit_codes, repeat(0)))
    ]
    trace, attempts = Trace("hyperfine", group_noun="command"), pl.DataFrame(rows, _ROW, orient="row")
    trace.add(attempts.with_columns(first_reason(negative_duration=pl.col("duration_s") < 0)))
    return trace
