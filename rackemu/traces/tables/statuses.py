"""What the words in a table's status column mean."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from rackemu.errors import InputError
from rackemu.traces.hints import Hints, Outcome
from rackemu.traces.model import COLUMNS, quoted
from rackemu.traces.tables.header import ERROR, EXIT, FLAG, OUTCOME, Column, Header, option_value
from rackemu.traces.tables.rows import labels

_WORDS: dict[Outcome, str] = {
    "ok": "ok okay success successful succeed succeeded done complete completed finish finished pass passed",
    "failed": "fail failed failure error errored err exception exceptionfailure crash crashed lost evict"
    " evicted preempted oom oomkilled outofmemory nodefail",
    "killed": "kill killed taskkilled cancel cancelled canceled timeout timedout aborted interrupted"
    " censored",
    "unfinished": "running unfinished inprogress incomplete active started pending queued waiting",
}
_MEANINGS = {word: outcome for outcome, words in _WORDS.items() for word in words.split()}
_DOUBTFUL = ("result", "ok", "killed")
_YES, _NO = ("true", "yes", "y", "1"), ("false", "no", "n", "0")
_HTTP_CODE = r"[2-5]\d\d"
_LOG_FILE = r"^(/dev/null|\S+\.(err|stderr|out|log|txt|e\d+))$"


def status_columns(cells: pl.DataFrame, header: Header, hints: Hints) -> list[Column]:
    """Those that say how an attempt ended, going by the first rows. The main one comes first."""
    main = header.roles.get("status")
    if "status" in hints.columns or (main and "status" in header.known.columns):
        return [main] if main else []
    found = []
    if main and (main.name not in _DOUBTFUL or _holds_statuses(cells, main, header, hints)):
        found.append(main)
    others = (column for column in header.others if re.fullmatch(OUTCOME, column.name))
    for column in sorted(others, key=lambda column: bool(re.fullmatch(ERROR, column.name))):
        if _holds_statuses(cells, column, header, hints) and (not found or _adds_to(cells, column, hints)):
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
        if column is not columns[0] and column.name != "conclusion":  # that says how a "completed" job went
            _refuse_contradiction(cells.filter(takes_over), status.filter(takes_over), columns[0], column)
        if column is not columns[0] or re.fullmatch(ERROR, column.name):
            words = pl.repeat(column.title, len(cells), eager=True)
        outcome, status = said.zip_with(takes_over, outcome), words.zip_with(takes_over, status)
    return pl.DataFrame({"outcome": outcome, "status": status})


def _refuse_contradiction(cells: pl.DataFrame, statuses: pl.Series, main: Column, other: Column) -> None:
    """A code such as 0 or 200 says less than the word "succeeded" does."""
    for word in statuses.unique(maintain_order=True).drop_nulls():
        if _MEANINGS.get(_bare(word)) == "ok" or _bare(word) in ("true", "yes"):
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


def word_meaning(status: str, hints: Hints) -> Outcome | None:
    """What the word means under any name."""
    stated = {_bare(own): outcome for own, outcome in hints.statuses.items()}
    return stated.get(_bare(status)) or _MEANINGS.get(_bare(status))


def tell_of_endings(words: Iterable[str], hints: Hints) -> bool:
    """Words such as "active" and "waiting" describe much besides tasks."""
    return any(word_meaning(word, hints) not in (None, "unfinished") for word in words)


def _meaning(status: str, column_name: str, hints: Hints) -> Outcome | None:
    if outcome := word_meaning(status, hints):
        return outcome
    word = _bare(status)
    if word.lstrip("-").isdigit() and (column_name == "signal" or re.fullmatch(EXIT, column_name)):
        return "ok" if not word.strip("0") else "killed" if column_name == "signal" else "failed"
    if (flagged := _MEANINGS.get(re.sub("^(is|has|was)", "", column_name))) and word in _YES + _NO:
        return flagged if word in _YES else "failed" if flagged == "ok" else "ok"
    if re.fullmatch(ERROR, column_name):
        return "ok" if word in (*_NO, "", "noerror") else "failed"
    if re.fullmatch(_HTTP_CODE, word):
        return "ok" if word[0] in "23" else "failed"
    return None


def _holds_statuses(cells: pl.DataFrame, column: Column, header: Header, hints: Hints) -> bool:
    """A "result" may be what the tasks computed, an "ok" a count, and an "error" a measure of accuracy."""
    name, texts = column.name, labels(cells[str(column.position)])
    distinct = texts.unique().drop_nulls()
    if distinct.is_empty():
        return not name.endswith(("phase", "reason"))
    amounts = (
        distinct.str.replace(",", ".").str.strip_chars_end(" %").cast(pl.Float64, strict=False).drop_nulls()
    )
    words = set(map(_bare, distinct))
    if re.fullmatch(f"{ERROR}|{EXIT}|signal", name) and len(amounts):
        has_exits = any(re.fullmatch(EXIT, other.name) for other in (*header.roles.values(), *header.others))
        clear = (texts.fill_null("0") == "0").sum() / len(texts)
        # Under a name that could be a measure's, only a flag or the exception marks a failure.
        is_a_code = re.fullmatch(EXIT, name) or (name == "signal" and has_exits) or words <= {"0", "1"}
        return bool((amounts % 1 == 0).all() and ("code" in name or clear > (0 if is_a_code else 0.5)))
    if re.fullmatch(ERROR, name):
        return not distinct.str.contains(_LOG_FILE).all()
    if re.fullmatch(EXIT, name) or (name == "signal" and any(word.startswith("sig") for word in words)):
        return True
    if re.fullmatch(FLAG, name):
        return words <= {*_YES, *_NO, *_MEANINGS} and (name, words) != ("timeout", {"1"})  # a limit of 1 s
    if name == "phase" and not all(word_meaning(word, hints) for word in distinct):
        return False
    if re.search("(status|code)$", name) and any(re.fullmatch(_HTTP_CODE, word) for word in words):
        return True
    has_codes = bool(re.search("status(code)?$", name)) and len(amounts) == len(words) > 1
    return has_codes or tell_of_endings(distinct, hints)


def _adds_to(cells: pl.DataFrame, column: Column, hints: Hints) -> bool:
    """Beside the main column, one with unknown words is passed over, unless it plainly reports a failure."""
    words = labels(cells[str(column.position)]).unique().drop_nulls()
    return all(_meaning(word, column.name, hints) for word in words) or (
        not column.name.endswith("reason") and any(word_meaning(word, hints) == "failed" for word in words)
    )


def _bare(status: str) -> str:
    """Slurm says who cancelled."""
    return status if re.fullmatch(r"-\d+", status) else re.sub(r" by \d+$|[\W_]", "", status.lower())
