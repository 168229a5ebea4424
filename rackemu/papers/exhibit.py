"""One reproduced table or figure, as plain data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rackemu.figure import Panel, Series
from rackemu.runs.statistics import mean_interval


class Estimate(NamedTuple):
    mean: float
    margin: float | None
    """Half the width of the 95% interval. One trial has none."""

    @classmethod
    def of(cls, samples: ArrayLike) -> "Estimate":
        values = np.asarray(samples, float)
        mean, interval = float(values.mean()), mean_interval(values, np.arange(len(values)))
        return cls(mean, interval[1] - mean if interval else None)

    def plus(self, amount: float) -> "Estimate":
        return Estimate(self.mean + amount, self.margin)


Cell = str | float | Estimate | None
SOURCES = (
    '"Monte Carlo" is from random samples of the paper\'s model, and "emulated" from runs of the emulator. '
    "± is a 95% interval."
)


@dataclass(frozen=True)
class Exhibit:
    title: str
    rows: Sequence[dict[str, Cell]]
    """Each has the same headings."""
    panels: Sequence[Panel]
    findings: Sequence[str]
    """What the figures show, the main point first."""
    notes: Sequence[str]
    """How to read the table: its terms, its units and its method."""
    digits: int = 4
    """Significant digits on the terminal."""
    unshown: Sequence[str] = ()
    """Headings that go only into files, so that the terminal's table fits 80 columns."""

    def to_json(self) -> dict[str, Any]:
        return {"title": self.title, "rows": self.records(), "findings": self.findings, "notes": self.notes}

    def records(self) -> list[dict[str, Any]]:
        """The rows, with each margin in a column of its own."""
        estimated = {key for row in self.rows for key, cell in row.items() if isinstance(cell, Estimate)}
        records: list[dict[str, Any]] = [{} for _ in self.rows]
        for record, row in zip(records, self.rows):
            for key, cell in row.items():
                record[key], margin = cell if isinstance(cell, Estimate) else (cell, None)
                if key in estimated:
                    record[f"{key} 95% margin"] = margin
        return records


def points(label: str, x: ArrayLike, estimates: Sequence[Estimate], colour: int | None = None) -> Series:
    """Means with their intervals."""
    means = np.array([estimate.mean for estimate in estimates])
    margins = np.array([estimate.margin or math.nan for estimate in estimates])
    return Series(label, x, means, "points", (means - margins, means + margins), colour)
