"""JSON Lines, and JSON arrays of objects."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import msgspec
import polars as pl

from rackemu.errors import InputError
from rackemu.traces.hints import Hints, Role
from rackemu.traces.json_stream import json_objects
from rackemu.traces.model import quoted
from rackemu.traces.parts import Part
from rackemu.traces.tables.grid import BATCH_ROWS, Grid, header_of
from rackemu.traces.tables.header import OUTCOME, TIMES, Header, find_header

_SAMPLE = 1000
_WORK = "(task|job|call|invocation|worker)s$"
_TASKS = f"{_WORK}|(attempt|result|record|row)s$"
_PLACES: tuple[Role, ...] = ("group", "round", "host", "rack")
_ENDING_KEY = (
    r"(?i)status(_?code)?|state|outcome|success|failed|timed_?out|exit_?code|(\w+_)?(error|exception)\w*"
)


class _Record(msgspec.Struct):
    """Any JSON object. Decoding it checks syntax and depth, and builds nothing."""


def json_grid(part: Part, hints: Hints) -> Grid:
    sample = list(islice(_json_records(part), _SAMPLE))
    keys = dict.fromkeys(key for record in sample for key in record)
    if len(sample) == _SAMPLE:
        keys |= dict.fromkeys(_ending_keys(part))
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
        for lines in _json_lines(part, None if any(map(_is_lifted, texts)) else sample[0]):
            try:
                records = pl.read_ndjson(lines, schema=typed)
            except pl.exceptions.ComputeError:
                records = pl.read_ndjson(lines, schema=texts)
            yield records.select(
                pl.coalesce(exactly[key] for key in keys).alias(name) for name, keys in used.items()
            )

    return Grid(header, batches())


def _ending_keys(part: Part) -> Iterator[str]:
    """Those that may report a failure, anywhere in the file: a writer may omit them until one happens."""
    for block in part.blocks():
        found = pl.Series([block]).str.extract_all(f'"({_ENDING_KEY})"\\s*:').explode().drop_nulls()
        yield from (key.split('"')[1] for key in found.unique(maintain_order=True))


def _json_records(part: Part) -> Iterator[dict[str, Any]]:
    objects = json_objects(part)
    first = list(islice(objects, 2))
    for found in chain(first, objects):
        yield from map(_with_inner_endings, _named_rows(found) if first[1:] else _rows_in(found))


def _with_inner_endings(row: dict[str, Any]) -> dict[str, Any]:
    """A status one level down becomes a column such as "response.status"."""
    return row | {
        f"{key}.{name}": value
        for key, inner in row.items()
        if type(inner) is dict
        for name, value in inner.items()
        if re.fullmatch(_ENDING_KEY, name)
    }


def _is_lifted(key: str) -> bool:
    return "." in key and bool(re.fullmatch(_ENDING_KEY, key.rpartition(".")[2]))


def _rows_in(found: dict[str, Any], title: str = "") -> list[dict[str, Any]]:
    """An object is one row, unless the rows are nested in it or it holds whole columns, as pandas writes."""
    columns = [list(value.values()) if isinstance(value, dict) else value for value in found.values()]
    lists = [column for column in columns if isinstance(column, list) and column]
    if not lists:
        return [found]
    own = _header_of(tuple(found))
    if own and len(lists) == len(found) and len(set(map(len, lists))) == 1:
        return [dict(zip(found, row)) for row in zip(*lists)]
    tables = {key: rows for key, value in found.items() if (rows := _nested_rows(key, value, bool(own)))}
    tables = {key: rows for key, rows in tables.items() if _have_times(rows)} or tables
    tasks = [key for key in tables if re.search(_TASKS, key.lower())]
    if own and not tasks:  # such as a task with its phases
        return [found]
    if len(names := tasks or list(tables)) > 1:
        if not _have_times(tables[names[0]]):
            return [found]
        stems = {re.sub(r"[\W_]*\d+$", "", name) for name in names}  # as of node0 and node1
        if not (role := _place_called(title) or (len(stems) == 1 and _place_called(stems.pop()))):
            raise InputError(
                f"{quoted(names)} each hold a list of times. Save the one that has the tasks alone;"
                ' or, if they all do, put them in an object called "hosts", "stages" or "rounds"'
            )
        tables = {name: _placed(tables[name], role, name) for name in names}
    rows = [row for name in names for row in tables[name]]
    inherited = _inherited(found, bool(own), rows)
    return [inherited | row for row in rows] or [found]


def _nested_rows(title: str, value: object, needs_times: bool) -> list[dict[str, Any]]:
    """The rows in a list of objects, in a map of them by name, or in one that wraps them."""
    members = dict(enumerate(value)) if isinstance(value, list) else value
    if not isinstance(members, dict):
        return []
    if all(isinstance(member, dict) for member in members.values()):
        rows, role = [], _place_called(title)
        for key, member in members.items():
            name = key if role or isinstance(key, str) else None
            rows += _named_rows(member, role, name) if len(members) > 1 else _rows_in(member)
    else:
        rows = [row for row in _rows_in(value, title) if row is not value] if isinstance(value, dict) else []
    return rows if not needs_times or _have_times(rows) else []


def _named_rows(member: dict[str, Any], role: Role | None = None, key: object = None) -> list[dict[str, Any]]:
    """One of several objects that each hold tasks is a stage, unless it is known to be something else."""
    rows, name = _rows_in(member), member.get("name", member.get("id", key))
    if rows[0] is member or name is None:
        return rows
    if not role and (
        any(map(_place_called, member)) or not any(re.search(_WORK, key.lower()) for key in member)
    ):
        return rows  # such as a task with its attempts
    return _placed(rows, role or "group", name)


def _place_called(title: str) -> Role | None:
    header = _header_of((title.removesuffix("s"), "duration"))
    return next((role for role in _PLACES if header and role in header.roles), None)


def _placed(rows: list[dict[str, Any]], role: Role, name: object) -> list[dict[str, Any]]:
    """Rows that say where they belong are believed."""
    header = _header_of(tuple(rows[0]))
    rivals = {"group", "round"} if role in ("group", "round") else {role}
    return rows if header and rivals & set(header.roles) else [{role: name} | row for row in rows]


def _have_times(rows: list[dict[str, Any]]) -> bool:
    return any(_header_of(tuple(row)) for row in rows[:_SAMPLE])


def _inherited(outer: dict[str, Any], has_times: bool, rows: list[dict[str, Any]]) -> dict[str, Any]:
    """What holds for its nested rows. One with times of its own is a stage, whatever it is called."""
    plain = {key: value for key, value in outer.items() if isinstance(value, str | int)}
    header = _header_of((*plain, "start", "end")) if not has_times else _header_of(tuple(outer))
    titles = {role: column.title for role, column in (header.roles if header else {}).items()}
    inherited = {titles[role]: plain[titles[role]] for role in _PLACES if titles.get(role) in plain}
    name = next((plain[key] for key in ("name", "id") if key in plain), None)
    if not inherited and has_times and name is not None:
        inherited["stage"] = name
    if titles.get("status") in plain and not _have_endings(rows):
        inherited["outer_status"] = plain[titles["status"]]
    for details in (outer, *(outer.get(key) for key in ("meta", "metadata"))):
        for key, value in details.items() if isinstance(details, dict) else ():
            if isinstance(value, str) and re.fullmatch(r"(?i)(time|duration)?_?units?", key):
                inherited.setdefault(key, value)
    return inherited


def _have_endings(rows: list[dict[str, Any]]) -> bool:
    headers = filter(None, map(_header_of, set(map(tuple, rows))))
    return any(
        "status" in header.roles or any(re.fullmatch(OUTCOME, column.name) for column in header.others)
        for header in headers
    )


@lru_cache(maxsize=1000)
def _header_of(keys: tuple[str, ...]) -> Header | None:
    """Where several keys could be the duration, it has one all the same."""
    try:
        return find_header(keys, Hints())
    except InputError:
        return find_header(["duration"], Hints())


def _json_lines(part: Part, first: dict[str, Any] | None) -> Iterator[bytes]:
    """Strict JSON Lines that begin with `first` go through as they are, up to the first flaw.

    Other records are parsed one by one.
    """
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
