"""What the words in a table's status column mean."""

import re
from collections.abc import Sequence

import polars as pl

from rackemu.errors import InputError
from rackemu.traces.hints import Hints, Outcome
from rackemu.traces.model import COLUMNS, quoted
from rackemu.traces.tables.header import ERROR, EXIT, FLAG, OUTCOME, Column, Header, option_value
from rackemu.traces.tables.rows import labels

_WORDS: dict[Outcome, str] = {
    "ok": "ok okay success successful succeed succeeded done complete completed finish finished pass passed",
    "failed": "fail failed failure error errored err exception exceptionfailure crash crashed lost evict"
    " evicted preempted oom outofmemory nodefail",
    "killed": "kill killed taskkilled cancel cancelled canceled timeout timedout aborted interrupted"
    " censored",
    "unfinished": "running unfinished inprogress incomplete active started pending queued waiting",
}
_MEANINGS = {word: outcome for outcome, words in _WORDS.items() for word in words.split()}
_DOUBTFUL = ("result", "ok", "killed")
_YES, _NO = ("true", "yes", "y", "1"), ("false", "no", "n", "0")


def status_columns(cells: pl.DataFrame, header: Header, hints: Hints) -> list[Column]:
    """Those that say how an attempt ended, going by the first rows. The main one comes first."""
    main = header.roles.get("status")
    if "status" in hints.columns or (main and "status" in header.known.columns):
        return [main] if main else []
    found = [main] if main and (main.name not in _DOUBTFUL or _holds_statuses(cells, main, hints)) else []
    others = (column for column in header.others if re.fullmatch(OUTCOME, column.name))
    for column in sorted(others, key=lambda column: bool(re.fullmatch(ERROR, column.name))):
        if _holds_statuses(cells, column, hints) and (not found or _is_all_known(cells, column, hints)):
            found.append(column)
    return found


def outcomes_of(
    cells: pl.DataFrame, columns: Sequence[Column], hints: Hints, missing: str | None
) -> pl.DataFrame:
    """The `outcome` and `status` of the first column that does not say ok. Both are null if none says."""
    outcome, status = (pl.Series(dtype=kind).clear(len(cells)) for kind in (COLUMNS["outcome"], pl.String))
    for column in columns:
        words = labels(cells[str(column.position)], missing)
        distinct = words.unique(maintain_order=True).drop_nulls()
        if not len(distinct):
            continue
        meanings = pl.Series([_outcome_of(word, column, hints) for word in distinct], dtype=outcome.dtype)
        said = words.replace_strict(distinct, meanings, default=None, return_dtype=outcome.dtype)
        takes_over = (outcome.is_null() | ((outcome == "ok") & (said != "ok"))).fill_null(
            False
        ) & said.is_not_null()
        if column is not columns[0]:
            _refuse_contradiction(cells.filter(takes_over), status.filter(takes_over), columns[0], column)
        if column is not columns[0] or re.fullmatch(ERROR, column.name):
            words = pl.repeat(column.title, len(cells), eager=True)
        outcome, status = said.zip_with(takes_over, outcome), words.zip_with(takes_over, status)
    return pl.DataFrame({"outcome": outcome, "status": status})


def _refuse_contradiction(cells: pl.DataFrame, statuses: pl.Series, main: Column, other: Column) -> None:
    """A code such as 0 or 200 says less than the word "succeeded" does."""
    for word in statuses.unique(maintain_order=True).drop_nulls():
        if _MEANINGS.get(_bare(word)) == "ok":
            row, value = cells.filter(statuses == word).select("row", str(other.position)).row(0)
            raise InputError(
                f"row {row} has {quoted([word])} under {quoted([main.title])}, but {quoted([value])} under "
                f"{quoted([other.title])}; choose --column status={option_value(other)} "
                f"or --column status={option_value(main)}"
            )


def _outcome_of(status: str, column: Column, hints: Hints) -> Outcome:
    if outcome := _meaning(status, column.name, hints):
        return outcome
    raise InputError(
        f"the status {quoted([status])} under {quoted([column.title])} could mean success or failure. Say"
        " which of ok, failed, killed or unfinished it is, as in --status WORD=ok or statuses = "
        '{ WORD = "ok" }; or ignore the column with --column status= or columns = { status = "" }'
    )


def _meaning(status: str, column_name: str, hints: Hints) -> Outcome | None:
    word = _bare(status)
    stated = {_bare(own): outcome for own, outcome in hints.statuses.items()}
    if outcome := stated.get(word) or _MEANINGS.get(word):
        return outcome
    if word.lstrip("-").isdigit() and (column_name == "signal" or re.fullmatch(EXIT, column_name)):
        return "ok" if not word.strip("0") else "killed" if column_name == "signal" else "failed"
    if (flagged := _MEANINGS.get(re.sub("^(is|has|was)", "", column_name))) and word in _YES + _NO:
        return flagged if word in _YES else "failed" if flagged == "ok" else "ok"
    if re.fullmatch(ERROR, column_name):
        return "ok" if word in (*_NO, "", "noerror") else "failed"
    if re.fullmatch(r"[245]\d\d", word):  # HTTP
        return "ok" if word[0] == "2" else "failed"
    return None


def _holds_statuses(cells: pl.DataFrame, column: Column, hints: Hints) -> bool:
    """A "result" may be what the tasks computed, an "ok" a count, and an "error" a measure of accuracy."""
    texts = labels(cells[str(column.position)]).unique().drop_nulls()
    words, amounts = (
        set(map(_bare, texts)),
        texts.str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls(),
    )
    if re.fullmatch(f"{ERROR}|{EXIT}|signal", column.name):
        has_good = "0" in words or labels(cells[str(column.position)]).has_nulls() or "code" in column.name
        return not len(amounts) or bool((amounts % 1 == 0).all() and has_good)
    if re.fullmatch(FLAG, column.name):
        return words <= {*_YES, *_NO, *_MEANINGS}
    is_a_code = bool(re.search("status(code)?$", column.name)) and len(amounts) == len(words) > 1
    return is_a_code or not words or not words.isdisjoint([*_MEANINGS, *map(_bare, hints.statuses)])


def _is_all_known(cells: pl.DataFrame, column: Column, hints: Hints) -> bool:
    words = labels(cells[str(column.position)]).unique().drop_nulls()
    return all(_meaning(word, column.name, hints) for word in words)


def _bare(status: str) -> str:
    """Slurm says who cancelled."""
    return status if re.fullmatch(r"-\d+", status) else re.sub(r" by \d+$|[\W_]", "", status.lower())
