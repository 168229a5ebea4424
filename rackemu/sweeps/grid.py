"""The `[sweep]` table as a grid of scenarios."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from rackemu import limits
from rackemu.errors import InputError, about
from rackemu.in_memory import named_if_data
from rackemu.runs.running import AnyScenario
from rackemu.scenario import Scenario, parse_scenario, read_tables, with_settings


@dataclass(frozen=True)
class Grid:
    tables: dict[str, Any]
    """They need not be valid alone: a key that is swept may be missing."""
    folder: Path
    axes: dict[str, list[Any]]
    origin: str = ""
    """How a message about it starts."""

    def settings(self) -> list[dict[str, Any]]:
        """Each point's, with the last key changing fastest."""
        return [dict(zip(self.axes, values)) for values in product(*self.axes.values())]

    def scenario(self, settings: Mapping[str, Any]) -> Scenario:
        return parse_scenario(with_settings(self.tables, settings), self.folder)


def grid_of(scenario: AnyScenario, values: Mapping[str, Any], settings: Mapping[str, Any]) -> Grid:
    """`values` adds to the scenario's own `[sweep]`. A key in `settings` is held, and no longer swept."""
    if isinstance(scenario, Scenario | Mapping):
        tables = scenario.tables(derived=False) if isinstance(scenario, Scenario) else scenario
        return _grid(tables, Path(), values, settings)
    path = Path(scenario)
    with about(path):
        return replace(_grid(read_tables(path), path.parent, values, settings), origin=f"{path}: ")


def _grid(
    tables: Mapping[str, Any], folder: Path, values: Mapping[str, Any], settings: Mapping[str, Any]
) -> Grid:
    tables = with_settings(tables, settings)
    own = tables.pop(next((key for key in tables if key.lower() == "sweep"), ""), {})
    if not isinstance(own, dict):
        raise InputError("sweep must be one table, written [sweep]")
    held = {key.lower() for key in settings}
    named = {key.lower(): (key, listed) for key, listed in _flat(own) if key.lower() not in held}
    named |= {key.lower(): (key, listed) for key, listed in _flat(values)}
    if not named:
        raise InputError(
            'there is nothing to sweep; add a [sweep] table with a line such as "cluster.racks" = [4, 8], '
            "or give --vary cluster.racks=4,8"
        )
    if (points := math.prod(len(listed) for _, listed in named.values())) > limits.SWEEP_POINTS:
        raise InputError(f"the sweep has {points:,} points, past the limit of {limits.SWEEP_POINTS:,}")
    return Grid(tables, folder, {key: list(map(_plain, listed)) for key, listed in named.values()})


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for part, entry in table.items():
        key, listed = f"{prefix}{part}".strip(), _plain(entry)
        if isinstance(listed, Mapping):
            yield from _flat(listed, f"{key}.")
        elif isinstance(listed, list | tuple | range) and listed:
            yield key, listed
        else:
            raise InputError(f'sweep: "{key}" needs a list of one or more values, in square brackets')


def _plain(value: Any) -> Any:
    """numpy's arrays and numbers as Python's. JSON has no nan or inf, and no key takes them."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(named_if_data(entry)) for entry in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
