"""The `[sweep]` table as a grid of scenarios: lists of values, crossed with a list of points."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from rackemu import limits
from rackemu.errors import InputError, about
from rackemu.in_memory import named_if_data
from rackemu.runs.running import AnyScenario
from rackemu.scenario import Scenario, parse_scenario, read_tables, with_settings

Settings = dict[str, Any]
Values = Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""A list for each key, or a list of points."""

_POINTS = "points"
_WHOLE_VALUES = {"dist", "trace", "gamma"}
"""A table with one of these keys is one value, and must not be mixed with the one it replaces."""


@dataclass(frozen=True)
class Grid:
    tables: dict[str, Any]
    """They need not be valid alone: a key that is swept may be missing."""
    folder: Path
    axes: dict[str, list[Any]]
    """Every key's values, with None where a listed point leaves it as it is."""
    listed: list[Settings]
    """Points whose keys change together. Each meets every combination of the other keys."""
    origin: str = ""
    """How a message about it starts."""

    def settings(self) -> list[dict[str, Any]]:
        """Each point's: the listed ones in turn, with the last key of the others changing fastest."""
        crossed = _crossed(self.axes, self.listed)
        combinations = product(self.listed or [{}], *crossed.values())
        return [point | dict(zip(crossed, values)) for point, *values in combinations]

    def scenario(self, settings: Mapping[str, Any]) -> Scenario:
        return parse_scenario(with_settings(self.tables, settings), self.folder)


def point_count(axes: dict[str, list[Any]], listed: list[Settings]) -> int:
    return math.prod(map(len, _crossed(axes, listed).values())) * max(len(listed), 1)


def _crossed(axes: dict[str, list[Any]], listed: list[Settings]) -> dict[str, list[Any]]:
    together = {key for point in listed for key in point}
    return {key: values for key, values in axes.items() if key not in together}


def grid_of(scenario: AnyScenario, values: Values, settings: Mapping[str, Any]) -> Grid:
    """`values` adds to the scenario's own `[sweep]`. A key in `settings` is held, and no longer swept."""
    if isinstance(scenario, Scenario | Mapping):
        tables = scenario.tables(derived=False) if isinstance(scenario, Scenario) else scenario
        return _grid(tables, Path(), values, settings)
    path = Path(scenario)
    with about(path):
        return replace(_grid(read_tables(path), path.parent, values, settings), origin=f"{path}: ")


def _grid(tables: Mapping[str, Any], folder: Path, values: Values, settings: Mapping[str, Any]) -> Grid:
    tables = with_settings(tables, settings)
    own = tables.pop(next((key for key in tables if key.lower() == "sweep"), ""), {})
    if not isinstance(own, dict):
        raise InputError(
            "sweep must be one table, written [sweep]; for a list of points, write [[sweep.points]]"
        )
    own_lists, own_points = _parts(own)
    lists, points = _parts(values if isinstance(values, Mapping) else {_POINTS: values})
    given = {key.lower() for part in (lists, *points) for key in part}
    replaced = given | {key.lower() for key in settings}
    axes = _without(own_lists, replaced) | lists
    listed = _tidied(points or [_without(point, replaced) for point in own_points])
    axes = _axes_of(listed) | axes
    if not axes:
        raise InputError(
            'there is nothing to sweep; add a [sweep] table with a line such as "cluster.racks" = [4, 8], '
            "or give --vary cluster.racks=4,8"
        )
    if (count := point_count(axes, listed)) > limits.SWEEP_POINTS:
        raise InputError(f"the sweep has {count:,} points, past the limit of {limits.SWEEP_POINTS:,}")
    return Grid(tables, folder, axes, listed)


def _parts(table: Mapping[str, Any]) -> tuple[dict[str, list[Any]], list[Settings]]:
    """The list of each key, and the listed points."""
    lists = {key.lower(): (key, list(listed)) for key, listed in _flat(table)}
    _, tables = lists.pop(_POINTS, ("", []))
    if not all(isinstance(point, Mapping) for point in tables):
        raise InputError('sweep: each point must be a table, such as { "cluster.racks" = 4, seed = 2 }')
    points = [dict(_point_keys(point)) for point in tables]
    if twice := next((key for point in points for key in point if key.lower() in lists), None):
        raise InputError(f'sweep: "{twice}" has a list of values and is also in a point; keep one of them')
    return dict(lists.values()), points


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for part, entry in table.items():
        key, listed = f"{prefix}{part}".strip(), _plain(entry)
        if isinstance(listed, Mapping):
            yield from _flat(listed, f"{key}.")
        elif isinstance(listed, list | tuple | range) and listed:
            if len(listed) > limits.SWEEP_POINTS:
                raise InputError(f'sweep: "{key}" is past the limit of {limits.SWEEP_POINTS:,} points')
            yield key, listed
        else:
            raise InputError(f'sweep: "{key}" needs a list of one or more values, in square brackets')


def _point_keys(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `cluster.racks = 4`, without quotes, as a table in a table."""
    for part, value in table.items():
        key = f"{prefix}{part}".strip()
        is_path = isinstance(value, Mapping) and value and "." not in str(part)
        if is_path and _WHOLE_VALUES.isdisjoint(str(name).lower() for name in value):
            yield from _point_keys(value, f"{key}.")
        else:
            yield key, value


def _without(table: dict[str, Any], folded_keys: set[str]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key.lower() not in folded_keys}


def _tidied(points: list[Settings]) -> list[Settings]:
    """Each once, with each key spelled as it first was."""
    spellings: dict[str, str] = {}
    points = [{spellings.setdefault(key.lower(), key): value for key, value in p.items()} for p in points]
    distinct = {repr(sorted(point.items())): point for point in points}
    return list(distinct.values()) if spellings else []


def _axes_of(listed: list[Settings]) -> dict[str, list[Any]]:
    keys = dict.fromkeys(key for point in listed for key in point)
    return {key: list({repr(point.get(key)): point.get(key) for point in listed}.values()) for key in keys}


def _plain(value: Any) -> Any:
    """numpy's arrays and numbers as Python's. JSON has no nan or inf, and no key takes them."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(named_if_data(entry)) for entry in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
