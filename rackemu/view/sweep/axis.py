"""A swept key's values as places along an axis."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

from rackemu.errors import InputError
from rackemu.units import MEMORY_RATE, RATE, SPEED, TIME
from rackemu.view.export.measures import Scale, unit_for

_PERCENT = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*%\s*")
_BASE_UNITS = {"s": TIME, "bytes_per_s": RATE, "flops_per_s": SPEED}
_LEAST_LOG_RATIO, _MOST_MARKS = 8, 8


class Quantity(NamedTuple):
    amount: float
    base_unit: str
    """Empty for a bare number."""


class Axis(NamedTuple):
    places: dict[str, float]
    """Of each value as it is spelled, from left to right."""
    scale: Scale

    def shares(self) -> dict[str, float]:
        """How far along each value stands, from 0 to 1. On a log axis, zero is a decade to the left."""
        places = list(self.places.values())
        if self.scale.is_log:
            least = min(filter(None, places))
            places = [math.log(place or least / 10) for place in places]
        span = places[-1] - places[0] or 1
        return {name: (place - places[0]) / span for name, place in zip(self.places, places)}


def spelled(value: Any) -> str:
    if value is None:
        return "default"
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


def quantity(value: Any) -> Quantity | None:
    if type(value) in (int, float):
        return Quantity(value, "")
    if not isinstance(value, str):
        return None
    if percent := _PERCENT.fullmatch(value):
        return Quantity(float(percent[1]) / 100, "share")
    for base_unit, dimension in _BASE_UNITS.items():
        with suppress(InputError):
            return Quantity(dimension.parse(value), base_unit)
    return None


def common_unit(values: Sequence[Any]) -> str | None:
    """The base unit of those that are finite quantities, if they have just one."""
    units = {one.base_unit for one in map(quantity, values) if one and math.isfinite(one.amount)}
    return units.pop() if len(units) == 1 else None


def axis_of(key: str, values: Sequence[Any]) -> Axis:
    """Numeric if all the values are finite and of one kind. Otherwise they stand evenly, as written."""
    by_name = {spelled(value): quantity(value) for value in values}
    amounts = {name: one.amount for name, one in by_name.items() if one and math.isfinite(one.amount)}
    if len(amounts) < len(by_name) or (base_unit := common_unit(values)) is None:
        return Axis({name: place for place, name in enumerate(by_name)}, Scale(key, ticks=list(by_name)))
    unit, size = _shown_unit(base_unit, amounts)
    places = {name: amounts[name] / size for name in sorted(amounts, key=amounts.__getitem__)}
    return Axis(places, numeric_scale(f"{key} ({unit})" if unit else key, places.values()))


def numeric_scale(label: str, values: Iterable[float]) -> Scale:
    """A few short numbers are the ticks themselves."""
    distinct = sorted(set(filter(math.isfinite, values)))
    is_log = _asks_for_log(distinct)
    are_short = len(distinct) <= _MOST_MARKS and all(len(f"{value:g}") <= 5 for value in distinct)
    return Scale(label, is_log, marks=distinct if are_short and _are_apart(distinct, is_log) else ())


def _asks_for_log(ordered: Sequence[float]) -> bool:
    """Whether they span a wide range, and their logarithms are more evenly spaced. A zero stands apart."""
    positive = [value for value in ordered if value]
    if len(positive) < 3 or positive[0] < 0 or positive[-1] < _LEAST_LOG_RATIO * positive[0]:
        return False
    return _widest_gap(list(map(math.log, positive))) < _widest_gap(positive)


def _widest_gap(ordered: Sequence[float]) -> float:
    return max(right - left for left, right in pairwise(ordered)) / (ordered[-1] - ordered[0])


def _are_apart(ordered: Sequence[float], is_log: bool) -> bool:
    """Whether each has room for its own label."""
    ordered = [math.log(value) for value in ordered if value] if is_log else ordered
    return all(right - left >= (ordered[-1] - ordered[0]) / 10 for left, right in pairwise(ordered))


def _shown_unit(base_unit: str, amounts: dict[str, float]) -> tuple[str, float]:
    if base_unit not in _BASE_UNITS:
        return ("%", 0.01) if base_unit else ("", 1.0)
    dimension = _BASE_UNITS[base_unit]
    if dimension is RATE and all(re.search("B[/p]|(?i:byte)", name) for name in amounts):
        dimension = MEMORY_RATE
    return unit_for(dimension, max(amounts.values()))
