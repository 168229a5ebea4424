"""JSON Lines, and JSON arrays of objects."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec
import polars as pl

from rackemu.errors import InputError
from rackemu.traces.hints import Hints
from rackemu.traces.json_stream import json_objects
from rackemu.traces.model import quoted
from rackemu.traces.parts import Part
from rackemu.traces.tables.grid import BATCH_ROWS, Grid, header_of
from rackemu.traces.tables.header import TIMES, Header, find_header

_SAMPLE = 1000
_TASKS = "(task|attempt|job|call|invocation|worker|result|record|row)s$"
_PLACES = ("group", "round", "host", "rack")


class _Record(msgspec.Struct):
    """Any JSON object. Decoding it checks syntax and depth, and builds nothing."""


def json_grid(part: Part, hints: Hints) -> Grid:
    sample = list(islice(_json_records(part), _SAMPLE))
    keys = dict.fromkeys(key for record in sample for key in record)
    spellings: dict[str, list[str]] = {}
    for key in keys:
        spellings.setdefault(key.strip().lower(), []).append(key)
    alike = list(spellings.values())
    header = header_of([keys[0] for keys in alike], hints)
    used = {str(position): alike[position] for position in header.positions}
    texts = {key: pl.String for keys in used.values() for key in keys}
    # Parsing numbers straight away is faster than passing them through text.
    times = [alike[column.position] for role, column in header.roles.items() if role in TIMES]
    numeric = [key for key, *others in times if not others and type(sample[0].get(key)) in (int, float)]
    typed = texts | dict.fromkeys(numeric, pl.Float64)
    exactly = {key: pl.nth(at) for at, key in enumerate(texts)}  # a name could be taken for a pattern

    def batches() -> Iterator[pl.DataFrame]:
        for lines in _json_lines(part, sample[0]):
            try:
                records = pl.read_ndjson(lines, schema=typed)
            except pl.exceptions.ComputeError:
                records = pl.read_ndjson(lines, schema=texts)
            yield records.select(
                pl.coalesce(exactly[key] for key in keys).alias(name) for name, keys in used.items()
            )

    return Grid(header, batches())


def _json_records(part: Part) -> Iterator[dict[str, Any]]:
    for found in json_objects(part):
        yield from _rows_in(found)


def _rows_in(found: dict[str, Any]) -> list[dict[str, Any]]:
    """An object is one row, unless the rows are nested in it or it holds whole columns, as pandas writes."""
    columns = [list(value.values()) if isinstance(value, dict) else value for value in found.values()]
    lists = [column for column in columns if isinstance(column, list) and column]
    if not lists:
        return [found]
    own = _header_of(tuple(found))
    if own and len(lists) == len(found) and len(set(map(len, lists))) == 1:
        return [dict(zip(found, row)) for row in zip(*lists)]
    tables = {key: rows for key, value in found.items() if (rows := _nested_rows(value, bool(own)))}
    tables = {key: rows for key, rows in tables.items() if _have_times(rows)} or tables
    tasks = [key for key in tables if re.search(_TASKS, key.lower())]
    if own and not tasks:  # such as a task with its phases
        return [found]
    if len(names := tasks or list(tables)) > 1:
        if not _have_times(tables[names[0]]):
            return [found]
        raise InputError(f"{quoted(names)} each hold a list of times; save the one that has the tasks alone")
    inherited = _inherited(found, bool(own))
    return [inherited | row for name in names for row in tables[name]] or [found]


def _nested_rows(value: object, needs_times: bool) -> list[dict[str, Any]]:
    """The rows in a list of objects, in a map of them by name, or in one that wraps them."""
    members = list(value.values()) if isinstance(value, dict) else value
    if isinstance(members, list) and members and all(isinstance(member, dict) for member in members):
        rows = [row for member in members for row in _rows_in(member)]
    else:
        rows = [row for row in _rows_in(value) if row is not value] if isinstance(value, dict) else []
    return rows if not needs_times or _have_times(rows) else []


def _have_times(rows: list[dict[str, Any]]) -> bool:
    return any(_header_of(tuple(row)) for row in rows[:_SAMPLE])


def _inherited(outer: dict[str, Any], has_times: bool) -> dict[str, Any]:
    """What places its nested rows. One with times of its own is a stage, whatever it is called."""
    plain = {key: value for key, value in outer.items() if isinstance(value, str | int)}
    header = _header_of((*plain, "start", "end")) if not has_times else _header_of(tuple(outer))
    places = (column.title for role, column in (header.roles if header else {}).items() if role in _PLACES)
    inherited = {key: plain[key] for key in places if key in plain}
    name = next((plain[key] for key in ("name", "id") if key in plain), None)
    return inherited or ({"stage": name} if has_times and name is not None else {})


@lru_cache(maxsize=1000)
def _header_of(keys: tuple[str, ...]) -> Header | None:
    """Where several keys could be the duration, it has one all the same."""
    try:
        return find_header(keys, Hints())
    except InputError:
        return find_header(["duration"], Hints())


def _json_lines(part: Part, first: dict[str, Any]) -> Iterator[bytes]:
    """Strict JSON Lines go through as they are. From the first flaw on, records are parsed one by one."""
    strict, done = msgspec.json.Decoder(_Record), 0
    with suppress(msgspec.DecodeError, RecursionError):
        if msgspec.json.decode(part.head.lstrip().partition("\n")[0]) == first:
            for block in part.blocks():
                data = block.encode()
                records = len(strict.decode_lines(data))
                if records != data.count(b"\n"):
                    break
                done += records
                if records:
                    yield data
            else:
                return
    rest = islice(_json_records(part), done, None)
    while batch := list(islice(rest, BATCH_ROWS // 10)):
        yield msgspec.json.Encoder().encode_lines(batch)
