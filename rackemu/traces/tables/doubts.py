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
FINE_UNITS = ("ms", "us", "ns")
UNIT_ADVICE = 'give it with --unit, or unit = "..." in a scenario'
_SPREADSHEET_DAYS = (36_526, 60_000)  # 2000 to 2064
_MOST_WAITING = 10
"""From start to end, over the duration. The rest may be a wait in a queue."""
_TOO_LONG_S = 1e5
_ROWS_OF_A_CLOCK = 8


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
    for unit in ("s", *FINE_UNITS, "min", "h"):
        if 2 / 3 < ratio / float(SECONDS[unit]) < (1.1 if SECONDS[unit] > 1 else most):
            return unit
    return None


def refuse_disagreement(roles: dict[Role, Column], ratio: float) -> None:
    duration, start, end = (roles[role] for role in TIMES)
    raise InputError(
        f"from {quoted([start.title])} to {quoted([end.title])} is about {ratio:.3g} times "
        f"{quoted([duration.title])}. Go by the first two with --column duration= or by the last with "
        f"--column duration={option_value(duration)} and its --unit"
    )


def refuse_a_clock(cells: pl.DataFrame, column: Column, seconds: pl.Series) -> None:
    """A column such as "time" or "elapsed" may tell when a row was written."""
    if "duration" in column.name:
        return
    texts = cells["duration"].drop_nulls() if cells["duration"].dtype == pl.String else None
    # A length of time seldom has two digits for its hours.
    is_of_day = texts is not None and texts.str.contains(r"^([12]\d|0[1-9]):\d\d:\d\d").all()
    rows = cells.with_columns(seconds=seconds).drop_nulls("seconds")
    step = pl.col("seconds").diff()
    steps = rows.select(step.over("host") if "host" in rows.columns else step).to_series().drop_nulls()
    if column.name == "time" and is_of_day and rows["seconds"].is_sorted() and len(rows):
        looks = "could be a time of day"
    elif len(rows) and _is_epoch(rows["seconds"]):
        looks = "holds times since 1970"
    elif len(steps) >= _ROWS_OF_A_CLOCK and (steps > 0).all() and _grows_evenly(rows["seconds"], steps):
        looks = "only ever grows, so it could be a clock"
    else:
        return
    raise InputError(
        f"{quoted([column.title])} {looks}; name the column of durations with --column duration=NAME"
    )


def _is_epoch(seconds: pl.Series) -> bool:
    values = seconds.to_numpy()
    return bool(_since_1970(values.min()) and values.max() < 1.01 * values.min())


def _grows_evenly(seconds: pl.Series, steps: pl.Series) -> bool:
    """Durations in sorted order crowd around their median, and a running total does not."""
    values, gaps = seconds.to_numpy(), steps.to_numpy()
    return bool(np.median(gaps) > gaps.mean() / 3 and values.max() > 4 * values.min())


def refuse_doubtful_seconds(cells: pl.DataFrame, header: Header, amounts: pl.Series) -> None:
    """Whole numbers are often milliseconds, if the rest of the file counts in those."""
    amounts = amounts.drop_nulls()
    if not (amounts % 1 == 0).all() or not isinstance(typical := amounts.median(), float):
        return
    moments = [column for role, column in header.roles.items() if role in TIMES[1:]]
    signs = (_fine_unit_in(cells, column, typical) for column in (*moments, *header.others))
    title, unit = next(filter(None, signs), (None, "us"))
    if title or typical > _TOO_LONG_S:
        why = f"{quoted([title])} counts in {unit}" if title else f"{typical:,.0f} s would be over a day"
        raise InputError(
            f"the unit of {quoted([header.roles['duration'].title])} may not be seconds, as {why}; "
            f"give it, as in --unit {unit} (or --unit s)"
        )


def _fine_unit_in(cells: pl.DataFrame, column: Column, typical: float) -> tuple[str, str] | None:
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
    has_millis = typical >= 100 and texts.str.contains(r":\d\d[.,]0*[1-9]").any()
    return (column.title, "ms") if has_millis else None
