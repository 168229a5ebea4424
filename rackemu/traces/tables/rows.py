"""Telling a table's data from what surrounds it: space, empty rows, units, comments and totals."""

import math
import re
from collections import Counter

import polars as pl

from rackemu.errors import InputError
from rackemu.traces.delimited import EXTRA, cell
from rackemu.traces.hints import Role
from rackemu.traces.model import first_reason, tally
from rackemu.traces.tables.grid import Grid
from rackemu.traces.tables.header import TIMES, Header
from rackemu.traces.tables.numbers import MISSING
from rackemu.units import SECONDS

_COMMENT = r"^(#($|[^\d])|```)"
_RULE = r"^:?[-=]{3,}:?$"
_TOTAL = r"(?i)^((grand |sub-?)?totals?|summe|gesamt|итого|合计|合計):?$"
# These could be the names of stages, so they mark a total only once, at the foot of the table.
_STATISTIC = (
    r"(?i)^(total .*|sum|mean|average|avg|median|(min|max)(imum)?|count|std|st(d|andard)?\.? ?dev(iation)?"
    r"|variance|overall):?$"
)
_PERCENTILE = r"(?i)^(p\d\d|\d\d(%|th percentile))$"  # or a host's name, so only below a statistic
_SUBTOTAL = r"(?i) total$"  # after the name of the rows above, as a spreadsheet's outline has it
_NO_LABEL = r"^(NA|(?i:nan|null|none|unknown|#?n/a|<na>)|-+|–|—|\?)$"
_UNTIDY = r"^[^!-~]|[^!-~]$|[^ -~]|^$"


def data_rows(batch: pl.DataFrame, grid: Grid, first_row: int, skipped: Counter[str]) -> pl.DataFrame:
    """The cells by position and by role, and each `row`'s number. The other rows are counted in `skipped`."""
    # The rules are tried on the few distinct words first, so that a clean table pays little for them.
    words = _words(batch)
    if words.str.contains(_UNTIDY).any():
        batch = _tidied(batch)
        words = _words(batch)
    cells = batch.with_row_index("row", first_row).filter(
        pl.any_horizontal(pl.col(batch.columns).is_not_null())
    )
    if words.str.contains("^-$").any():  # a row of units that gives none
        cells = cells.filter(~pl.all_horizontal(pl.col(batch.columns).cast(pl.String).fill_null("-") == "-"))
    main = grid.header.roles.get("duration") or grid.header.roles["start"]
    time = str(main.position)
    if words.str.contains(f"{_COMMENT}|{_TOTAL}|{_STATISTIC}|{_SUBTOTAL}").any() or _has_wordy(cells[time]):
        reasons = cells.select(_reason(cells, time, main.title)).to_series()
        skipped.update(tally(reasons))
        cells = cells.filter(reasons.is_null())
    if _ends_in_a_bare_sum(cells, time):
        skipped["total_row"] += 1
        cells = cells.head(-1)
    if EXTRA in cells.columns and cells[EXTRA].count():
        raise InputError(
            f"row {cells.drop_nulls(EXTRA)['row'][0]} has more cells than the header has names."
            f" Is there a {grid.separator!r} in a number or a name that is not in quotes?"
        )
    return cells.with_columns(cell(column.position).alias(role) for role, column in grid.header.roles.items())


def _words(batch: pl.DataFrame) -> pl.Series:
    """The distinct cells, but for plain numbers and dates."""
    words = [pl.Series(dtype=pl.String)]
    for column in batch.select(pl.col(pl.String)):
        if not column.head(1).str.contains(r"^\d").any():
            words.append(column.unique())
        elif (numbers := column.cast(pl.Float64, strict=False)).count() < column.count():
            rest = column.filter(numbers.is_null()) if numbers.count() else column
            words.append(rest.filter(~rest.str.contains(r"^[0-9][ -~]*[!-~]$")).unique())
    return pl.concat(words)


def _tidied(batch: pl.DataFrame) -> pl.DataFrame:
    """Without surrounding space, and with full-width and other variant characters made plain."""
    texts = pl.col(pl.String)
    if not batch.select(pl.all_horizontal(texts.str.len_bytes().sum() == texts.str.len_chars().sum())).item():
        texts = texts.str.normalize("NFKC").str.replace("−", "-")
    return batch.with_columns(texts.str.strip_chars(" \t\n\0\u200b\ufeff").replace("", None))


def _has_wordy(times: pl.Series) -> bool:
    return times.dtype == pl.String and bool(times.str.contains(r"^([^\d]|$)").any())


def _ends_in_a_bare_sum(cells: pl.DataFrame, time_column: str) -> bool:
    """A spreadsheet's sum has no label: it stands alone in the last row, below fuller ones."""
    filled = [sum(value is not None for value in row) for row in cells.drop("row").tail(2).rows()]
    if len(cells) < 3 or not filled[0] > filled[1] == 1:
        return False
    times = cells[time_column].cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
    return math.isclose(times[-1] or math.nan, times.head(-1).sum(), rel_tol=1e-4)


def _reason(cells: pl.DataFrame, time_column: str, time_title: str) -> pl.Expr:
    texts = [pl.col(name) for name, kind in cells.schema.items() if kind == pl.String]
    time = pl.col(time_column).cast(pl.String)
    wordy = (~time.str.contains(r"^[-+.\d]") & ~time.str.contains(MISSING)).fill_null(False)
    alone = pl.sum_horizontal(pl.exclude("row").is_not_null()) == 1
    total = pl.any_horizontal(
        text.str.contains(_TOTAL) | (text.str.to_lowercase() == text.shift().str.to_lowercase() + " total")
        for text in texts
    ).fill_null(False)
    statistic, percentile = (
        pl.any_horizontal(text.str.contains(pattern) & text.is_unique() for text in texts).fill_null(False)
        for pattern in (_STATISTIC, _PERCENTILE)
    )
    statistic |= percentile & statistic.cum_max()
    at_foot = (total | statistic | wordy | time.is_null()).cum_min(reverse=True)
    return first_reason(
        comment=(texts[0].str.contains(_COMMENT) & ~texts[0].str.contains(MISSING))
        | time.str.contains(_RULE),
        repeated_header=time.str.to_lowercase() == time_title.lower(),
        total_row=total | (statistic & at_foot),
        footer=wordy & alone & at_foot,
    )


def units_in(row: dict[str, object]) -> dict[Role, str]:
    """The units in a row that stands below the header to give them; nothing for any other row."""
    words = {
        role: str(row[role] or "").strip("()[] .").lower().removeprefix("in ")
        for role in TIMES
        if role in row
    }
    if any(re.match(r"[-+.]?\d", word) for word in words.values()):
        return {}
    return {role: word for role, word in words.items() if word in SECONDS}


def labels(cells: pl.Series, missing: str | None = None) -> pl.Series:
    """A spreadsheet or pandas may have turned host 12 into 12.0, and no host into nan."""
    texts = cells.cast(pl.String)
    if texts.unique().str.contains(rf"^-?\d+[.,]0$|{_NO_LABEL}").any():
        texts = texts.str.replace(r"^(-?\d+)[.,]0$", "${1}")
        texts = texts.set(texts.str.contains(_NO_LABEL).fill_null(False), None)
    return texts.replace(missing, None) if missing else texts


def wanted_rows(
    cells: pl.DataFrame, header: Header, skipped: Counter[str], unwanted: dict[str, list[str]]
) -> pl.DataFrame:
    """Where a column leaves no row, `unwanted` gains some of its values, under its title."""
    for column, values in header.where.items():
        found = labels(cells[str(column.position)]).fill_null("")
        kept = cells.filter(found.str.to_lowercase().is_in([value.lower() for value in values]))
        skipped[f"other_{column.name}"] += len(cells) - len(kept)
        if len(cells) and not len(kept):
            unwanted.setdefault(column.title, []).extend(found.unique(maintain_order=True).head(1000))
        cells = kept
    return cells
