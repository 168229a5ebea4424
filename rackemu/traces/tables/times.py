"""From a table's time columns to starts and durations in seconds."""

from typing import NamedTuple

import polars as pl

from rackemu.errors import InputError
from rackemu.traces.hints import Hints, Role
from rackemu.traces.model import quoted
from rackemu.traces.tables import dates
from rackemu.traces.tables.doubts import (
    EPOCH_S,
    FINE_UNITS,
    LONGEST_S,
    UNIT_ADVICE,
    could_be_coarser,
    refuse_a_clock,
    refuse_disagreement,
    refuse_doubtful_seconds,
    span_ratio,
    stated_units,
    unit_for,
    unit_of_moments,
)
from rackemu.traces.tables.header import TIMES, Header
from rackemu.traces.tables.numbers import MISSING, decimal_mark, numbers, spelled_seconds, unit_seconds
from rackemu.units import SECONDS

_EXACTLY = 1.1
_DAY_S = 86_400
_DATE = r"\d[-/. ]\w+[-/. ,]+\d.*:|^\pL.*\d:|^\d{8}.*:"
_ZONE = r":[\d.,]+ ?([Zz]|UTC|GMT|[-+][\d:]+)$"
_IN_SECONDS = r"(?i):|\d\s*s(ec(ond)?s?)?$"


class _Amounts(NamedTuple):
    bare: pl.Series
    """Numbers that still need a unit."""
    spelled_s: pl.Series


class Clock:
    """Reads the batches of one file. What the first batch shows about units and marks holds for the rest."""

    def __init__(self, header: Header, hints: Hints, separator: str, notes: list[str]) -> None:
        self.header, self.roles, self.separator, self._notes = header, header.roles, separator, notes
        self.units = stated_units(header, hints)
        self.mark: str | None = ""
        self._given = hints.unit.lower() if hints.unit else header.known.unit
        self._is_unit_given = bool(hints.unit)
        self._is_chosen = "duration" in hints.columns or "duration" in header.known.columns
        self._has_clock, self._is_settled = "start" in self.roles, False
        self._is_clock_assumed = False
        """Whether nothing but the default says that starts and ends are in seconds."""

    def read(self, cells: pl.DataFrame) -> pl.DataFrame:
        """`cells` has `row` and a column for each role. Gives `start_s`, `end_s` and `duration_s`."""
        if self.mark == "":
            self.mark = decimal_mark((cells[role] for role in TIMES if role in self.roles), self.separator)
        source: Role = "duration" if "duration" in self.roles else "end"
        if source == "end" and "unit" in self.roles and not self._given:
            stated = [unit for unit in _unit_names(cells).unique() if unit in SECONDS]
            self._given = stated[0] if len(stated) == 1 else None
        times = self._starts_and_ends(cells)
        if source == "duration":
            amounts = self._durations(cells)
            if not self._is_settled:
                before = self._has_clock, self.units.get("start")
                self._settle(cells, amounts, times)
                if before != (self._has_clock, self.units.get("start")):
                    times = self._starts_and_ends(cells)
            times = times.with_columns(
                duration_s=self._seconds("duration", amounts).fill_null(times["duration_s"])
            )
        elif self._is_clock_assumed:
            self._note_assumed_seconds("start")
        too_long = times["duration_s"] > LONGEST_S
        self._refuse(
            cells, source, too_long, f"gives over 30 years; if its unit is not seconds, {UNIT_ADVICE}"
        )
        return times

    def _starts_and_ends(self, cells: pl.DataFrame) -> pl.DataFrame:
        try:
            if self._has_clock:
                return self._moments(cells, [role for role in TIMES[1:] if role in self.roles])
        except InputError as error:
            if "duration" not in self.roles:
                raise
            self._drop_clock(str(error))
        return _interval(pl.Series(dtype=pl.Float64).clear(len(cells)))

    def _drop_clock(self, why: str) -> None:
        self._has_clock = False
        self._notes.append(f"The start times are not used: {why}.")

    def _note_assumed_seconds(self, role: Role) -> None:
        self._notes.append(
            f"The column {quoted([self.roles[role].title])} gives no unit, so its times are read as seconds. "
            f"If the unit is another, such as ms, {UNIT_ADVICE}."
        )

    def _durations(self, cells: pl.DataFrame) -> _Amounts:
        column = cells["duration"]
        if column.dtype == pl.Duration:
            seconds = column.dt.total_microseconds(fractional=True) / 1e6
            return _Amounts(seconds.clear(len(seconds)), seconds)
        amounts = self._amounts(cells, "duration", "a time such as 1.5, 12 ms or 0:01:30")
        if "unit" in self.roles and self.roles["duration"].unit not in SECONDS:
            units = _unit_names(cells)
            amounts = _with_units(amounts, units)
            if "duration" not in self.units:
                are_ticks = units.str.contains("cycle|tick(s|$)|jiff") & amounts.bare.is_not_null()
                self._refuse(
                    cells, "unit", are_ticks, "has no fixed length; convert the durations to a unit of time"
                )
        if self.header.known.has_whole_times and not self._is_unit_given:
            why = f"has a fraction, unlike the times of {self.header.known.name}, so its unit is not known"
            self._refuse(
                cells, "duration", amounts.bare % 1 > 0, f"{why}; give it, as in --unit s (or --unit ms)"
            )
        if "duration" not in self.units and amounts.bare.count():
            spelled = column.filter(amounts.spelled_s.is_not_null()).cast(pl.String)
            if not spelled.str.contains(_IN_SECONDS).all():
                why = f"has no unit, though other cells have; {UNIT_ADVICE}"
                self._refuse(cells, "duration", amounts.bare > 0, why)
        return amounts

    def _settle(self, cells: pl.DataFrame, amounts: _Amounts, times: pl.DataFrame) -> None:
        """That the column holds durations, and in which unit."""
        self._is_settled, column = True, self.roles["duration"]
        durations_s, spans_s = self._seconds("duration", amounts), times["duration_s"]
        is_open = "duration" not in self.units and amounts.bare.count() > 0
        ratio = span_ratio(spans_s, durations_s)
        if ratio is None:
            if not self._is_chosen:
                refuse_a_clock(cells, column, durations_s)
            if is_open:
                refuse_doubtful_seconds(cells, self.header, amounts.bare)
                self._note_assumed_seconds("duration")
            elif self._is_clock_assumed and self.units.get("duration", "s") != "s" and self._has_clock:
                self._drop_clock(f"the unit of {quoted([self.roles['start'].title])} is not known")
        elif is_open and (unit := unit_for(ratio)):
            self.units["duration"] = unit
            if unit != "s":
                self._notes.append(f"The durations are read as {unit}, as the starts and ends show.")
            elif self._is_clock_assumed:
                self._note_assumed_seconds("duration")
        elif self._is_clock_assumed and ratio > 1 and (unit := unit_for(1 / ratio, _EXACTLY)):
            self.units.update({"start": unit, "end": unit})
        elif unit_for(ratio) != "s":
            is_unit_doubtful = is_open and (ratio < 1 or could_be_coarser(ratio))
            if is_unit_doubtful or not (self._is_chosen or (self._is_unit_given and ratio > 1)):
                refuse_disagreement(self.roles, ratio, is_open)
            if ratio < 1:
                self._drop_clock("the durations are longer than from start to end")

    def _moments(self, cells: pl.DataFrame, roles: list[Role]) -> pl.DataFrame:
        if all(cells[role].dtype == pl.Datetime for role in roles):
            return _interval(*(cells[role].dt.epoch("us") / 1e6 for role in roles))
        sample = cells["start"].drop_nulls().head(20).cast(pl.String)
        if sample.str.contains(_DATE).any():
            return self._dated(cells, roles)
        amounts = [self._amounts(cells, role, "a number, or a date with a time of day") for role in roles]
        if unknown := [role for role in roles if role not in self.units]:
            stated = [self.units[role] for role in roles if self.units.get(role) in SECONDS]
            unit = stated[0] if stated else self._unit_of_moments(*(one.bare for one in amounts))
            self.units.update(dict.fromkeys(unknown, unit))
        times = _interval(*(self._seconds(role, one) for role, one in zip(roles, amounts)))
        if sample.str.contains(":").any():  # times of day, which may pass midnight
            next_day = (pl.col("duration_s") < -_DAY_S / 2).fill_null(False)
            times = times.with_columns(pl.col("duration_s", "end_s") + next_day * _DAY_S)
        return times

    def _unit_of_moments(self, starts: pl.Series, ends: pl.Series | None = None) -> str:
        """Beside durations, a unit that is given for those yields to the size of a time since 1970."""
        unit = unit_of_moments(starts, ends, self._given)
        if unit in FINE_UNITS and unit != self._given:
            self._notes.append(f"Starts and ends are read as {unit} since 1970, going by their size.")
        self._is_clock_assumed = not unit and not self._given and starts.count() > 0
        return unit or self._given or "s"

    def _dated(self, cells: pl.DataFrame, roles: list[Role]) -> pl.DataFrame:
        texts = pl.concat(_unless_missing(cells[role].cast(pl.String)) for role in roles)
        readings = sorted(dates.readings(texts), key=pl.Series.null_count)

        def by_role(both: pl.Series) -> list[pl.Series]:
            return [both.slice(at * len(cells), len(cells)) for at in range(len(roles))]

        for role, unread in zip(roles, by_role(texts.is_not_null() & readings[0].is_null())):
            self._refuse(cells, role, unread, "is not a date with a time of day, such as 2024-01-31 10:00:00")
        zoned = [column.head(1000).str.contains(_ZONE) for column in by_role(texts)]
        why = "and its end must both have a time zone, or both have none"
        self._refuse(cells.head(1000), "start", zoned[0] != zoned[-1], why)
        whole = [_interval(*by_role(micros / 1e6)) for micros in readings if micros.count() == texts.count()]
        differ = whole[0]["duration_s"] != whole[-1]["duration_s"]
        self._refuse(cells, "start", differ, "could be day first or month first; save dates as 2024-01-31")
        return whole[0]

    def _amounts(self, cells: pl.DataFrame, role: Role, expected: str) -> _Amounts:
        column = cells[role] if cells[role].dtype.is_numeric() else cells[role].cast(pl.String)
        bare = numbers(column, self.mark)
        if column.dtype != pl.String or bare.count() == column.count():
            return _Amounts(bare, bare.clear(len(bare)))
        rest = _unless_missing(column).set(bare.is_not_null(), None)
        spelled_s = spelled_seconds(rest, self.mark)
        why = {
            None: "has a mark that could be for decimals or for thousands; save it without grouping",
            ",": f"is not {expected}, with the decimal comma that other cells have",
        }.get(self.mark, f"is not {expected}")
        self._refuse(cells, role, rest.is_not_null() & spelled_s.is_null(), why)
        return _Amounts(bare, spelled_s)

    def _seconds(self, role: Role, amounts: _Amounts) -> pl.Series:
        unit = self.units.get(role, "s")
        if unit not in SECONDS and amounts.bare.count():
            raise InputError(f"the unit of {quoted([self.roles[role].title])} is not known; {UNIT_ADVICE}")
        scale = SECONDS.get(unit, SECONDS["s"])
        scaled = amounts.bare / float(1 / scale) if scale < 1 else amounts.bare * float(scale)
        return scaled.fill_null(amounts.spelled_s)

    def _refuse(self, cells: pl.DataFrame, role: Role, wrong: pl.Series, why: str) -> None:
        if wrong.any():
            row, value = cells.filter(wrong).select("row", pl.col(role)).row(0)
            raise InputError(f"row {row}, column {quoted([self.roles[role].title])}: {quoted([value])} {why}")


def _unit_names(cells: pl.DataFrame) -> pl.Series:
    """Benchmarks write such as "ms/op"."""
    return cells["unit"].cast(pl.String).str.to_lowercase().str.replace(r"\s*(/| per ).*", "")


def _with_units(amounts: _Amounts, units: pl.Series) -> _Amounts:
    """A column may give each row's unit. Words that are no unit of time mean something else."""
    scale = unit_seconds(units)
    return _Amounts(
        amounts.bare.set(scale.is_not_null(), None), amounts.spelled_s.fill_null(amounts.bare * scale)
    )


def _unless_missing(texts: pl.Series) -> pl.Series:
    return texts.set(texts.str.contains(MISSING).fill_null(False), None)


def _interval(starts_s: pl.Series, ends_s: pl.Series | None = None) -> pl.DataFrame:
    start, end = pl.col("start_s"), pl.col("end_s")
    since_1970 = pl.max_horizontal(start, end) > EPOCH_S[0]
    times = pl.DataFrame(
        {"start_s": starts_s, "end_s": starts_s.clear(len(starts_s)) if ends_s is None else ends_s}
    )
    # 0 and -1 stand for "not set" where no real time could be meant.
    times = times.select(
        start_s=pl.when(~((start == -1) | ((start <= 0) & since_1970))).then(start),
        end_s=pl.when(~((end == -1) | ((end == 0) & (start > 0)).fill_null(False))).then(end),
    )
    # A time since 1970 holds about a microsecond; further digits are rounding noise.
    return times.with_columns(
        duration_s=pl.when(since_1970).then((end - start).round(6)).otherwise(end - start)
    )
