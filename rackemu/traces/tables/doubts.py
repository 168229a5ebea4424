"""Which unit a table's times are in, and when the file leaves that, or what they are, in doubt."""

import re

import numpy as np
import polars as pl

from rackemu.errors import InputError
from rackemu.traces.hints import Hints, Role
from rackemu.traces.model import quoted
from rackemu.traces.tables.header import TIME_LIKE, TIMES, Column, Header, option_value
from rackemu.units import SECONDS

EPOCH_S = (9e8, 5e9)  # 1998 to 2128
LONGEST_S = 1e9
"""About 30 years. Any longer duration is refused."""
FINE_UNITS = ("ms", "us", "ns")
UNIT_ADVICE = 'give it with --unit, or unit = "..." in a scenario'
_SPREADSHEET_DAYS = (36_526, 60_000)  # 2000 to 2064
_MOST_WAITING = 10
"""From start to end, over the duration. The rest may be a wait in a queue."""
_TOO_LONG_S = 1e5
_MANY = 100
"""A typical duration from which on the numbers look as much like ms as like seconds."""
_STEPS_OF_A_CLOCK = 7
_CLOCK_NAME = r"(wall|run)?time|.*elapsed.*|(total|cum).*"


def stated_units(header: Header, hints: Hints) -> dict[Role, str]:
    """From the titles, and for the times that give the duration, from the user or the known table."""
    roles, units = header.roles, {}
    given = hints.unit and hints.unit.lower()
    for role in (role for role in TIMES if role in roles):
        own, is_source = roles[role].unit, role == "duration" or "duration" not in roles
        if is_source and given and own in SECONDS and SECONDS[own] != SECONDS[given]:
            title = quoted([roles[role].title])
            raise InputError(f'the unit is given as "{given}", but the column {title} says "{own}"')
        if unit := own if own in SECONDS or not is_source else given or header.known.unit or own:
            units[role] = unit
    return units


def unit_of_moments(starts: pl.Series, ends: pl.Series | None, given: str | None) -> str | None:
    """The one in which they are times since 1970, if any."""
    lengths, starts = None if ends is None else ends - starts, starts.filter(starts > 0)
    if not isinstance(typical := starts.median(), float):
        return None
    unit = _since_1970(typical)
    if unit in FINE_UNITS:
        scale = float(SECONDS[unit])
        # A clock that counts finer units from some other origin can pass through the same range.
        has_coarse_steps = len(starts) > 2 and (starts % (1000 / scale) == 0).all() and starts.n_unique() > 1
        if not has_coarse_steps and (starts * scale).is_between(*EPOCH_S).sum() > 0.9 * len(starts):
            return unit
        unit = None
    if not unit and not given and typical > EPOCH_S[1]:
        raise InputError(
            f"starts such as {typical:.0f} do not look like times since 1970, so their unit is not known; "
            "give it, as in --unit us (or ms, or ns)"
        )
    length = None if given or lengths is None else lengths.median()
    if isinstance(length, float) and length < 0.5 and _SPREADSHEET_DAYS[0] < typical < _SPREADSHEET_DAYS[1]:
        raise InputError(
            f"starts such as {typical:.6f} could be a spreadsheet's dates (unit d) or seconds (unit s); "
            f"{UNIT_ADVICE}"
        )
    return unit


def _since_1970(moment: float) -> str | None:
    return next(
        (unit for unit in ("s", *FINE_UNITS) if EPOCH_S[0] < moment * float(SECONDS[unit]) < EPOCH_S[1]), None
    )


def span_ratio(spans_s: pl.Series, durations_s: pl.Series) -> float | None:
    """From start to end over the duration, in the typical row. None where no row has both.

    It is 1 if a coarse clock explains the difference.
    """
    span, duration = pl.col("span"), pl.col("duration")
    rows = pl.DataFrame({"span": spans_s, "duration": durations_s}).filter(span >= 0, duration > 0)
    if rows.is_empty():
        return None
    tick_s = next((tick_s for tick_s in (60, 1) if (rows["span"] % tick_s == 0).all()), 0)
    if rows.select(((span - duration).abs() < tick_s).mean()).item() > 0.9:
        return 1.0
    return float(
        rows.select((span / duration).median()).item() or rows.select(span.sum() / duration.sum()).item()
    )


def unit_for(ratio: float, most: float = _MOST_WAITING) -> str | None:
    """The unit of durations that gives this ratio when they are read as seconds."""
    return next((unit for unit in ("s", *FINE_UNITS) if 2 / 3 < ratio / float(SECONDS[unit]) < most), None)


def could_be_coarser(ratio: float) -> bool:
    """Durations in minutes or hours give this ratio, but so does a long wait in a queue."""
    return any(2 / 3 < ratio / float(SECONDS[unit]) < 1.5 for unit in ("min", "h"))


def refuse_disagreement(roles: dict[Role, Column], ratio: float, is_unit_open: bool) -> None:
    duration, start, end = (quoted([roles[role].title]) for role in TIMES)
    option = f"--column duration={option_value(roles['duration'])}"
    if is_unit_open:
        fitting = [unit for unit in ("h", "min", "s", *FINE_UNITS) if ratio > 2 / 3 * float(SECONDS[unit])]
        likely = sorted(fitting[:2], key=lambda unit: unit != "s") or ["s"]
        option += f" and its unit, such as --unit {' or --unit '.join(likely)}"
    raise InputError(
        f"from {start} to {end} is about {ratio:.3g} times {duration}"
        f"{', if that is in seconds' if is_unit_open else ''}. To use {duration}, give {option}. "
        'To use the starts and ends, give --column duration=""'
    )


def refuse_a_clock(cells: pl.DataFrame, column: Column, seconds: pl.Series) -> None:
    """A column such as "time" or "elapsed" may tell when a row was written."""
    texts = cells["duration"].drop_nulls() if cells["duration"].dtype == pl.String else None
    rows = cells.with_columns(seconds=seconds).drop_nulls("seconds")
    if rows.is_empty():
        return
    # A length of time seldom has two digits for its hours.
    if (
        column.name == "time"
        and texts is not None
        and texts.str.contains(r"^([12]\d|0[1-9]):\d\d:\d\d").all()
        and rows["seconds"].is_sorted()
    ):
        looks = "could be a time of day"
    elif "duration" not in column.name and _is_epoch(rows["seconds"]):
        looks = "holds times since 1970"
    elif re.fullmatch(_CLOCK_NAME, column.name) and _grows_like_a_clock(rows):
        looks = "grows from row to row, so it could be a clock"
    else:
        return
    raise InputError(
        f"{quoted([column.title])} {looks}; name the column of durations with --column duration=NAME"
    )


def _is_epoch(seconds: pl.Series) -> bool:
    values = seconds.to_numpy()
    return bool(_since_1970(values.min()) and values.max() < 1.01 * values.min())


def _grows_like_a_clock(rows: pl.DataFrame) -> bool:
    """Durations in sorted order grow too, but by uneven steps, since they crowd around their median."""
    step, values = pl.col("seconds").diff(), rows["seconds"].to_numpy()
    steps = (
        rows.select(step.over("host") if "host" in rows.columns else step).to_series().drop_nulls().to_numpy()
    )
    if len(steps) < _STEPS_OF_A_CLOCK:
        return False
    if (steps >= 0).all() and values.max() > 4 * values.min():  # it may have started at 0
        if steps.all():
            return bool(np.median(steps) > steps.mean() / 3)
        steps = np.diff(values[:: max(len(values) // 10, 1)])  # a coarse clock stands still between rows
    usual = np.median(steps)
    return bool(usual > 0 and np.mean(abs(steps - usual) <= usual / 4) >= 0.8)


def refuse_doubtful_seconds(cells: pl.DataFrame, header: Header, amounts: pl.Series) -> None:
    """Whole or large numbers are often milliseconds, if the rest of the file counts in those."""
    amounts, duration = amounts.drop_nulls(), header.roles["duration"]
    is_whole, typical = bool((amounts % 1 == 0).all()), amounts.median()
    if not isinstance(typical, float) or not (is_whole or typical >= _MANY):
        return
    moments = [column for role, column in header.roles.items() if role in TIMES[1:]]
    # A fraction speaks for seconds, so a column such as gc_ms is then no sign against them.
    others = [
        column
        for column in header.others
        if is_whole or column.unit not in SECONDS or duration.name in column.name
    ]
    signs = (_fine_unit_in(cells, column, is_whole and typical >= _MANY) for column in (*moments, *others))
    doubt = f"the unit of {quoted([duration.title])} may not be seconds, as"
    if sign := next(filter(None, signs), None):
        title, unit = sign
        raise InputError(
            f"{doubt} {quoted([title])} counts in {unit}; give it, as in --unit {unit} (or --unit s)"
        )
    if _TOO_LONG_S < typical <= LONGEST_S:
        raise InputError(
            f"{doubt} {typical:,.0f} s would be over a day; give it, as in --unit us (or ns, ms or s)"
        )


def _fine_unit_in(cells: pl.DataFrame, column: Column, do_dates_count: bool) -> tuple[str, str] | None:
    if column.unit in SECONDS:
        fine = (unit for unit in FINE_UNITS if SECONDS[unit] == SECONDS[column.unit])
        return next(((column.title, unit) for unit in fine), None)
    sample = cells[str(column.position)].drop_nulls().head(100)
    if sample.dtype == pl.Duration or not re.fullmatch(
        f"{TIME_LIKE}|(start|end|begin|finish|launch).*", column.name
    ):
        return None
    texts = sample.cast(pl.String)
    moment = texts.cast(pl.Float64, strict=False).median()
    if isinstance(moment, float) and (unit := _since_1970(moment)) in FINE_UNITS:
        return column.title, str(unit)
    millis = (
        r":\d\d[.,]0*[1-9]" if do_dates_count else r"\.\d{3}GMT$"
    )  # the last is Spark's, which counts in ms
    return (column.title, "ms") if texts.str.contains(millis).any() else None
