"""Delimited text: finding its separator and its header."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import polars as pl

from rackemu import limits
from rackemu.errors import InputError
from rackemu.traces import delimited
from rackemu.traces.hints import Hints
from rackemu.traces.tables.grid import Grid, header_of
from rackemu.traces.tables.header import Header, find_header, no_header
from rackemu.traces.tables.known import KNOWN_TABLES
from rackemu.units import SECONDS

_HEADER_WITHIN_LINES = 200


class _Candidate(NamedTuple):
    line: int
    separator: str
    titles: Sequence[str]
    header: Header


def text_grid(head: str, blocks: Iterator[str], hints: Hints) -> Grid:
    lines = head.split("\n", _HEADER_WITHIN_LINES)[:_HEADER_WITHIN_LINES]
    header_line, separator, titles, header = _headerless(head, hints) or _find_header(lines, hints)
    body = _after(blocks, header_line + 1)
    if header.known.row:
        body = (re.sub(r"(?m)^\s*;.*", "", block) for block in body)
    if separator == " ":
        body = map(_single_spaced, body)
    if header.known.ends_in_free_text and separator == "\t":
        body = (_without_last_cell(block, len(titles)) for block in body)
    batches = delimited.split(body, separator, len(titles), {0, *header.positions})
    return Grid(header, batches, header_line + 2, separator, _unit_in(lines[: max(header_line, 0)]))


def _headerless(head: str, hints: Hints) -> _Candidate | None:
    """A known table's rows, below comments that start with a semicolon; or else a bare list of times."""
    lines = head.split("\n")
    rows = [line for line in lines if line.strip() and not line.lstrip().startswith(";")][
        :_HEADER_WITHIN_LINES
    ]
    for table in KNOWN_TABLES:
        if table.row and rows and all(re.fullmatch(table.row, row) for row in rows[:-1] or rows):
            return _Candidate(-1, " ", table.signature, header_of(table.signature, hints))
    if not hints.columns and all(
        re.fullmatch(r"[-+.\deE]*", line.strip()) for line in lines[:_HEADER_WITHIN_LINES]
    ):
        return _Candidate(-1, "\t", ["duration"], header_of(["duration"], hints))
    return None


def _single_spaced(block: str) -> str:
    lines = pl.Series(block.split("\n")).str.strip_chars(" \t")
    return str(lines.str.replace_all(r"[ \t]{2,}|\t", " ").str.join("\n").item())


def _without_last_cell(block: str, width: int) -> str:
    return str(pl.Series([block]).str.replace_all(rf'(?m)^((?:[^\t\n"]*\t){{{width - 1}}}).+', "$1").item())


def _unit_in(titles: Sequence[str]) -> str | None:
    """From such as "Times in ms", "Run 3 (ms)" or "unit: ms"."""
    # Not a region such as us-east or US, nor a figure's own unit as in "Total (ms): 500".
    pattern = r"(?i:\bin |\bunits?\W{1,3}|[(\[])([^\W\d]+)\b(?!-|[^\w\n]*\d)"
    words = [word.lower() for word in re.findall(pattern, "\n".join(titles)) if word != "US"]
    units = {word for word in words if word in SECONDS and word.endswith(("s", "sec"))}
    return units.pop() if len(units) == 1 else None


def _find_header(lines: Sequence[str], hints: Hints) -> _Candidate:
    """A title or export details may stand above the header and use its words, so the best row wins."""
    candidates: list[_Candidate] = []
    widest = [""]
    by_number = bool(hints.columns) and all(name.isdigit() or not name for name in hints.columns.values())
    for number, line in enumerate(lines):
        if candidates and _is_data(line, max(candidates, key=_merit)):
            break
        for separator in _separators_in(line):
            titles = _cells(line, separator)
            if separator != " ":
                widest = max(widest, titles, key=lambda row: sum(map(bool, row)))
            elif len(titles) != len(_cells(next(filter(str.strip, lines[number + 1 :]), ""), " ")):
                continue
            if header := find_header(titles, hints):
                candidate = _Candidate(number, separator, titles, header)
                if by_number and _is_data(line, candidate):
                    return candidate._replace(line=number - 1)
                candidates.append(candidate)
    if candidates:
        return max(candidates, key=_merit)
    if any(re.search(r"\d\d:\d\d:\d\d\S{0,12} +(INFO|WARN|ERROR) ", line) for line in lines):
        raise InputError(
            "it is a program's text log, which holds no task records."
            " For Spark, give the event log: the file under spark.eventLog.dir"
        )
    raise no_header(widest, hints)


def _separators_in(line: str) -> list[str]:
    # A lone column is split at tabs, so that a comma in it can be a decimal mark.
    return [separator for separator in ",;\t|" if separator in line] or (["\t", " "] if line.strip() else [])


def _merit(row: _Candidate) -> tuple[int, bool, int]:
    figures = sum(bool(re.match(r"\s*\d", title)) for title in row.titles)
    return len(row.header.roles), not figures, len(row.titles)


def _is_data(line: str, row: _Candidate) -> bool:
    cells = _cells(line, row.separator)
    position = (row.header.roles.get("duration") or row.header.roles["start"]).position
    return len(cells) >= len(row.titles) and bool(re.match(r"\s*[-+.]?\d", cells[position]))


def _cells(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit() - 1].removeprefix("# ")
    if separator == " ":
        line = " ".join(line.split())
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])[
        : limits.TRACE_COLUMNS + 1
    ]


def _after(blocks: Iterator[str], lines: int) -> Iterator[str]:
    first = next(blocks, "").split("\n", lines)
    return chain(first[lines:], blocks)
