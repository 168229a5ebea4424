"""Where sacct put each field: between bars or other separators, or in fixed columns."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

import polars as pl

from rackemu.errors import InputError
from rackemu.traces.delimited import EXTRA, cell, split
from rackemu.traces.formats.slurm.headerless import guessed_fields
from rackemu.traces.formats.slurm.vocabulary import FREE_TEXT, JOB, SPAN, STATE, TITLES
from rackemu.traces.hints import Hints
from rackemu.traces.model import quoted
from rackemu.traces.parts import Part

_JOB_WIDTH, _WIDEST_LINE = 12, 10_000
_SHAPES = {"status": STATE, "job": JOB, "duration": rf"{SPAN}|\d+"}
ADVICE = "run sacct --parsable2 --format JobID,JobName,State,Start,End,Elapsed,NodeList"


class Layout(NamedTuple):
    fields: dict[str, int]
    columns: dict[str, str]
    width: int
    separator: str = "|"
    fixed_widths: Sequence[int] = ()
    free_at: Sequence[int] = ()
    """The columns that may hold a bar."""


def is_header(line: str) -> bool:
    """Without sacct's bars, only its own spelling tells it from a plain table."""
    flags = re.IGNORECASE if "|" in line else 0
    names = (r"\b(JobID(Raw)?|JobName|NodeList)\b", r"\b(State|Elapsed(Raw)?)\b")
    return "sacct" not in line and all(re.search(name, line, flags) for name in names)


def first_lines(head: str) -> list[str]:
    """From the header on, if there is one: the command or a title may stand above it."""
    lines = [line for line in head.split("\n", 1000)[:1000] if line.strip()] or [""]
    return lines[next((at for at, line in enumerate(lines[:10]) if is_header(line)), 0) :]


def layout_of(lines: Sequence[str], hints: Hints) -> Layout:
    widths = _fixed_widths(lines)
    mark = re.search(r'[^\w "]', lines[0]) if is_header(lines[0]) and "|" not in lines[0] else None
    separator = mark[0] if mark and mark[0].isascii() and not widths else "|"
    rows = (
        _fixed_cells(pl.Series(lines), widths).rows() if widths else [one.split(separator) for one in lines]
    )
    titles = [title.strip(' "').lower() for title in rows[0]]
    if is_header(lines[0]):
        fields = {
            role: titles.index(name)
            for role, names in TITLES.items()
            for name in names[::-1]
            if name in titles
        }
    else:
        titles = [""] * min(map(len, rows[:-1] or rows))
        fields = guessed_fields([row for row in rows if len(row) == len(titles)])
    free_at = [titles.index(title) for title in FREE_TEXT if title in titles]
    free_at = free_at or ([fields["group"]] if "group" in fields else [])
    numbered = {str(at + 1): at for at in range(len(titles))} | {title: at for at, title in enumerate(titles)}
    for role, name in hints.columns.items():
        fields.pop(role, None)
        if name and name.lower() not in numbered:
            raise InputError(f"no column is called or numbered {quoted([name])}")
        if name:
            fields[role] = numbered[name.lower()]
    if "status" not in fields:
        raise InputError(
            f"it is sacct output with no State, so failed jobs would count as successful; {ADVICE}"
        )
    if not ("duration" in fields or {"start", "end"} <= set(fields)):
        raise InputError(
            "it is sacct output with no column that is clearly Elapsed."
            f" Give its number, as in --column duration=4, or {ADVICE}"
        )
    columns = {role: titles[at] or str(at + 1) for role, at in fields.items() if role != "owner"}
    return Layout(fields, columns, len(titles), separator, widths, free_at)


def _fixed_widths(lines: Sequence[str]) -> list[int]:
    """From the dashes under a header, or else from the gaps that all lines share. Empty if parsable."""
    if lines[1:] and re.fullmatch("[- ]+", lines[1]):
        return [len(dashes) for dashes in lines[1].split()]
    if is_header(lines[0]) or "|" in lines[0]:
        return []
    unbroken = (re.sub(r"(?<=None) (?=assig)| by ", lambda gap: "_" * len(gap[0]), line) for line in lines)
    ink = "".join("x" if "".join(column).strip() else " " for column in zip_longest(*unbroken, fillvalue=""))
    # Cells keep to the right, and so own the gap before them. Only a job's number may keep to the left.
    ends = [run.end() for run in re.finditer("x+", ink)]
    if all(line[0].isdigit() for line in lines) and not ink[ends[0] : _JOB_WIDTH + 1].strip():
        ends[0] = max(ends[0], _JOB_WIDTH)
    return [end - previous - 1 for previous, end in pairwise([-1, *ends])]


def _fixed_cells(lines: pl.Series, widths: Sequence[int]) -> pl.DataFrame:
    """A time of ten days or more overflows its column and pushes the later ones along."""
    if sum(widths) + len(widths) > _WIDEST_LINE:
        raise InputError(f"its fixed columns are over {_WIDEST_LINE:,} characters wide; {ADVICE}")
    cells, rest = {}, lines
    for at, width in enumerate(widths):
        taken = rest.str.slice(width).str.find(" |$") + width
        cells[str(at)], rest = rest.str.slice(0, taken).str.strip_chars(), rest.str.slice(taken + 1)
    return pl.DataFrame(cells)


def cells_of(part: Part, layout: Layout) -> Iterator[pl.DataFrame]:
    if layout.separator != "|":
        for cells in split(part.blocks(), layout.separator, layout.width, layout.fields.values()):
            if cells[EXTRA].count():
                raise InputError(f"a name or a node list holds the delimiter {layout.separator!r}; {ADVICE}")
            yield cells.select(cell(at).alias(role) for role, at in layout.fields.items())
        return
    for block in part.blocks():
        lines = pl.DataFrame({"line": block.split("\n")})
        if layout.fixed_widths:
            cells = _fixed_cells(lines["line"], layout.fixed_widths)
            yield cells.select(cell(at).alias(role) for role, at in layout.fields.items())
            continue
        yield _between_bars(lines.select(pl.col("line").str.split("|")), layout)


def _between_bars(lines: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Nothing is quoted, so free text may hold a bar and push the later columns along.

    The extra bars go to the first such column that leaves the state and the job's number in their places.
    """
    texts = pl.col("line")
    extra = (texts.list.len().cast(pl.Int64) - layout.width).clip(0)

    def reading(free_at: int) -> pl.DataFrame:
        return lines.select(
            (
                texts.list.slice(at, extra + 1).list.join("|")
                if at == free_at
                else texts.list.get(at + extra * (at > free_at), null_on_oob=True)
            ).alias(role)
            for role, at in layout.fields.items()
        )

    first, *others = layout.free_at or [layout.width]
    cells = reading(first)
    checks = [
        pl.col(role).str.contains(f"^({rule})$") for role, rule in _SHAPES.items() if role in layout.fields
    ]
    for free_at in others if lines.select(extra.max()).item() else ():
        fits, other = cells.select(pl.all_horizontal(checks).fill_null(False)).to_series(), reading(free_at)
        cells = pl.DataFrame([column.zip_with(fits, other[column.name]) for column in cells])
    return cells
