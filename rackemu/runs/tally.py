"""One scheme's outcomes as they come in. Only the totals are kept one by one."""

import math
from array import array
from collections import Counter

import numpy as np

from rackemu.arrays import Floats
from rackemu.emulator.outcome import Outcome
from rackemu.runs.result import BusiestLink
from rackemu.timeline import PHASES

_KEPT_FAILURES = 1000
_MEANS = ("first_decodable_s", "first_iteration_s", "results_needed", "cross_rack_bytes", "wasted_share")


class Tally:
    def __init__(self) -> None:
        self.completed = 0
        self.max_error: float | None = None
        self.failures: Counter[str] = Counter()
        self._totals_s = array("d")
        self._sums: dict[str, float] = {}
        self._counts: Counter[str] = Counter()
        self._busiest: Counter[str] = Counter()

    def __len__(self) -> int:
        return len(self._totals_s)

    def add(self, outcome: Outcome) -> None:
        self._totals_s.append(math.nan if outcome.total_s is None else outcome.total_s)
        figures = {name: getattr(outcome, name) for name in _MEANS}
        if outcome.failure is None:
            self.completed += 1
            figures |= zip(PHASES, outcome.phases_s)
        elif outcome.failure in self.failures or len(self.failures) < _KEPT_FAILURES:
            self.failures[outcome.failure] += 1
        if outcome.busiest_link:
            link, figures[link] = outcome.busiest_link
            self._busiest[link] += 1
        if outcome.error is not None:
            self.max_error = max(self.max_error or 0.0, outcome.error)
        for name, value in figures.items():
            if value is not None:
                self._sums[name] = self._sums.get(name, 0.0) + value
                self._counts[name] += 1

    @property
    def samples_s(self) -> Floats:
        """nan where a trial did not complete."""
        return np.array(self._totals_s)

    def mean(self, figure: str) -> float | None:
        """Of a phase or a field of `Outcome`, over the trials that have it."""
        return self._sums[figure] / self._counts[figure] if figure in self._sums else None

    def busiest_link(self) -> BusiestLink | None:
        return next(
            (BusiestLink(name, self.mean(name) or 0.0) for name, _ in self._busiest.most_common(1)), None
        )
