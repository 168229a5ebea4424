"""From paths to a Trace: recognise the format by content, read, and check that something is there."""

import pkgutil
from collections import OrderedDict
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

import polars as pl

from rackemu.errors import InputError
from rackemu.machine import address_room_bytes
from rackemu.traces import formats
from rackemu.traces.formats import chrome, unreadable
from rackemu.traces.hints import Hints
from rackemu.traces.model import ALL, FAILED, SUCCEEDED, UNNAMED, Trace, by_reason, quoted, tally
from rackemu.traces.parts import Part
from rackemu.traces.paths import files_of, parts_of
from rackemu.traces.tables import reader as table
from rackemu.units import show_bytes

_FORMATS = [
    import_module(f"{formats.__name__}.{found.name}") for found in pkgutil.iter_modules(formats.__path__)
]
_KEPT_TRACES = 8
_LIBRARY_BYTES = 250e6
"""Of address space. With less, polars and scipy abort or hang where they should raise an error."""
_kept: OrderedDict[str, Trace] = OrderedDict()


def read_trace(path: str | Path | Sequence[Path], hints: Hints | None = None) -> Trace:
    """The trace in a file, a folder or several shards. Files are read again only when they change."""
    paths = [Path(path)] if isinstance(path, str | Path) else list(path)
    hints = hints or Hints()
    files = files_of(paths)
    key = repr([hints, *((file.resolve(), file.stat().st_size, file.stat().st_mtime_ns) for file in files)])
    if not _kept and (room_bytes := address_room_bytes()) < _LIBRARY_BYTES:
        raise InputError(
            f"reading a trace needs {show_bytes(_LIBRARY_BYTES)} of memory or more, "
            f"and ulimit leaves {show_bytes(room_bytes)}"
        )
    if key not in _kept:
        name = paths[0].resolve().name + (f" and {len(paths) - 1} more" if paths[1:] else "")
        try:
            _kept[key] = _read(files, hints, name)
        except (InputError, UnicodeError, pl.exceptions.ComputeError) as error:
            raise InputError(f"{name if paths[1:] else paths[0]}: {error}") from error
        if len(_kept) > _KEPT_TRACES:
            _kept.popitem(last=False)
    return _kept[key]


def _read(files: Sequence[Path], hints: Hints, name: str) -> Trace:
    parts = [part for file in files for part in parts_of(file) if part.head.strip()]
    if not parts:
        raise InputError("it is empty")
    readers = [_reader_of(part) for part in parts]
    known = set(readers) - {table, unreadable} or ({unreadable} if table not in readers else set())
    if len(known) > 1:
        raise InputError("its files are traces of different formats; name one of them")
    reader = known.pop() if known else table
    trace: Trace = reader.read([part for part, own in zip(parts, readers) if own is reader], hints)
    trace.name, trace.size_bytes = name, sum(file.stat().st_size for file in files)
    if reader is not table and hints.where and reader is not chrome:
        raise InputError("--where is for tables and Chrome traces; choose a part of this format with --group")
    are_statuses_unused = hints.statuses and reader is not chrome
    if reader is not table and (hints.unit or are_statuses_unused or (hints.columns and not trace.columns)):
        trace.notes.append(
            "This format has fixed columns, units and statuses, so those that you gave were ignored."
        )
    if others := [part.name for part, own in zip(parts, readers) if own is not reader]:
        trace.notes.append(f"These files are in another format and were left out: {quoted(others)}.")
    if cut := [part.name for part in parts if part.cut_short]:
        trace.notes.append(f"{quoted(cut)} breaks off before its end. Its complete records were read.")
    _finish(trace)
    return trace


def _reader_of(part: Part) -> ModuleType:
    return next((module for module in _FORMATS if module.recognises(part.head)), table)


def _finish(trace: Trace) -> None:
    trace.not_counted, trace.skipped = +trace.not_counted, +trace.skipped
    attempts = trace.attempts
    if attempts.is_empty() or not attempts.select(SUCCEEDED.any()).item():
        failed = {} if attempts.is_empty() else tally(attempts.select(_outcome_words(trace)).to_series())
        reasons = failed | trace.not_counted | trace.skipped
        found = by_reason(reasons) or "no attempts at all"
        way_out = ""
        if failed and trace.format == "table" and "status" in trace.columns:
            title = quoted([trace.columns["status"]])
            way_out = f'. If {title} does not say how the tasks ended, give --column status=""'
        raise InputError(f"it holds no successful task attempt with a duration ({found}){way_out}")
    attempts = attempts.drop(column.name for column in attempts if column.null_count() == len(column))
    group = pl.col("group").fill_null(UNNAMED) if "group" in attempts.columns else pl.lit(ALL, pl.Categorical)
    attempts = attempts.with_columns(group=group)
    if {"rack", "host"} <= set(attempts.columns) and attempts["rack"].has_nulls():
        known_rack = pl.col("rack").drop_nulls().first().over("host")
        attempts = attempts.with_columns(
            pl.col("rack").fill_null(pl.when(pl.col("host").is_not_null()).then(known_rack))
        )
    trace.attempts = attempts
    if untimed := attempts.select((FAILED & (pl.col("duration_s") == 0)).sum()).item():
        trace.notes.append(f"Failed attempts of no known length ({untimed:,}) count as taking no time.")


def _outcome_words(trace: Trace) -> pl.Expr:
    return pl.coalesce(pl.col(name).cast(pl.String) for name in ("status", "outcome") if trace.has(name))
