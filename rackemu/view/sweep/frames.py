"""A sweep as a tidy table."""

from collections.abc import Sequence
from typing import Any

from rackemu.sweeps.sweeper import Sweep
from rackemu.view.export.frames import Table, table_of
from rackemu.view.sweep.axis import common_unit, quantity, spelled

_LARGEST_INTEGER = 2**63 - 1


def sweep_table(sweep: Sweep, rows: str = "schemes") -> Table:
    """The keys as written, a result's columns, why a point is invalid, then the keys' amounts."""
    own = table_of([], rows).columns | {"invalid": str}
    types = {key: _type_of(values) for key, values in sweep.axes.items()}
    units = {key: unit for key, values in sweep.axes.items() if (unit := common_unit(values))}
    table = Table(
        {f"set.{key}" if key in own else key: kind for key, kind in types.items()}
        | own
        | {f"{key}_{unit}": float for key, unit in units.items()},
        [],
    )
    for point in sweep.points:
        written = [_cell(point.settings.get(key), kind) for key, kind in types.items()]
        amounts = [one and one.amount for one in (quantity(point.settings.get(key)) for key in units)]
        found = table_of(point.result.schemes, rows).rows if point.result else [[None] * (len(own) - 1)]
        table.rows.extend([*written, *cells, point.error, *amounts] for cells in found)
    return table


def _type_of(values: Sequence[Any]) -> type:
    if any(type(value) is int and abs(value) > _LARGEST_INTEGER for value in values):
        return str
    types = {type(value) for value in values if value is not None}
    return int if types == {int} else float if types <= {int, float} else str


def _cell(value: Any, kind: type) -> Any:
    return spelled(value) if kind is str and value is not None else value
