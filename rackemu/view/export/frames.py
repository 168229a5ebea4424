"""Results as tidy tables, for data frames and CSV files."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from rackemu.errors import InputError, suggestion
from rackemu.runs.result import SchemeResult
from rackemu.timeline import PHASES

if TYPE_CHECKING:
    import polars as pl

Rows = list[list[Any]]


class Table(NamedTuple):
    columns: dict[str, type]
    """Each one's type is stated, as it may hold nothing but None."""
    rows: Rows

    def to_polars(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(self.rows, self.columns, orient="row")

    def to_pandas(self) -> Any:
        """By way of numpy, as polars' own conversion needs pyarrow too."""
        return import_module("pandas").DataFrame({one.name: one.to_numpy() for one in self.to_polars()})


_FIELDS: dict[str, type] = {
    "kind": str,
    "workers": int,
    "redundancy": float,
    "trials": int,
    "completed": int,
    **dict.fromkeys(("results_needed", "cross_rack_bytes", "wasted_work", "max_error"), float),
}
_SCHEME_COLUMNS: dict[str, type] = {
    "scheme": str,
    **dict.fromkeys(("mean_s", "ci95_low_s", "ci95_high_s", "p50_s", "p99_s", "max_s", "speedup"), float),
    **{f"{phase}_s": float for phase in PHASES},
    **_FIELDS,
    "busiest_link": str,
    "busiest_link_use": float,
    "storage": float,
}


def _scheme_rows(scheme: SchemeResult) -> Rows:
    total, link = scheme.total_s, scheme.busiest_link
    cells = [
        *(scheme.name, total.mean, *(total.ci95 or (None, None)), total.p50, total.p99, total.max),
        scheme.speedup and scheme.speedup.ratio,
        *(scheme.phases_s[phase] for phase in PHASES),
        *(getattr(scheme, field) for field in _FIELDS),
        *((link.name, link.use) if link else (None, None)),
        scheme.storage,
    ]
    return [cells]


def _trial_rows(scheme: SchemeResult) -> Rows:
    return [[scheme.name, trial, time_s is not None, time_s] for trial, time_s in enumerate(scheme.samples_s)]


_TABLES: dict[str, tuple[dict[str, type], Callable[[SchemeResult], Rows]]] = {
    "schemes": (_SCHEME_COLUMNS, _scheme_rows),
    "trials": ({"scheme": str, "trial": int, "completed": bool, "total_s": float}, _trial_rows),
}


def table_of(schemes: Sequence[SchemeResult], rows: str) -> Table:
    if rows not in _TABLES:
        raise InputError(f'there are no rows "{rows}"; {suggestion(str(rows), _TABLES)}')
    columns, rows_of = _TABLES[rows]
    return Table(columns, [row for scheme in schemes for row in rows_of(scheme)])
