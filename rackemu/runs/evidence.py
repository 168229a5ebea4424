"""A scheme's totals, and the figures that they can carry."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rackemu.arrays import Floats, Ints
from rackemu.runs import statistics
from rackemu.runs.result import Speedup, Total
from rackemu.runs.statistics import Interval
from rackemu.stragglers.risks import Risks

TRIALS_FOR_INTERVAL = 30
TRIALS_FOR_P99 = 300
"""These have a trial beyond the true p99, 19 times in 20."""
_TRIALS_TO_COMPARE = 10


class Doubt(NamedTuple):
    """Why a mean has no interval."""

    reason: str
    never_settles: bool = False
    """More trials would not help."""
    is_unmet_fault: bool = False


def trials_to_meet(chance: float) -> int:
    """Those that meet an event of this chance, 19 times in 20."""
    return math.ceil(3 / max(chance, 1e-18))


@dataclass(frozen=True)
class Evidence:
    samples_s: Floats
    """nan where a trial did not complete."""
    batch: Ints
    """Trials with different labels are independent."""
    risks: Risks
    unseen_s: float = 0.0
    """What a straggler could add to a trial, though none may have yet."""
    far_tail_s: float = 0.0
    """What a very rare draw from a heavy tail would add."""
    rounds: int | None = None
    """After this many, trials only repeat."""

    @cached_property
    def independent(self) -> int:
        return int(self.batch.max()) + 1

    @cached_property
    def is_certain(self) -> bool:
        return not self.risks.is_random and not np.ptp(np.nan_to_num(self.samples_s))

    @cached_property
    def doubt(self) -> Doubt | None:
        if self.is_certain or not (mean_s := statistics.statistic(self.samples_s, "mean")):
            return None
        completed = len(np.unique(self.batch[~np.isnan(self.samples_s)]))
        if completed < TRIALS_FOR_INTERVAL:
            return Doubt(self.to_have(TRIALS_FOR_INTERVAL, completed))
        if self.far_tail_s > mean_s and completed < TRIALS_FOR_P99:
            return Doubt(f"the stragglers have a heavy tail, so {self.to_have(TRIALS_FOR_P99, completed)}")
        if self.far_tail_s > mean_s and not statistics.has_variance(self.samples_s):
            reason = "the stragglers' tail is too heavy for a mean to settle, so compare the median and p99"
            return Doubt(reason, never_settles=True)
        if len(self.samples_s) < (needed := trials_to_meet(self.risks.rarest_fault(mean_s))):
            reason = f"it needs {needed:,} trials, to be sure that the rarest fault happens"
            return Doubt(reason, is_unmet_fault=True)
        return None

    def to_have(self, wanted: int, counted: int) -> str:
        """What it takes to have this many trials that count, where `counted` of these do."""
        if self.rounds and self.rounds < wanted:
            return f"it needs a trace with {wanted} rounds or more"
        if counted == len(self.samples_s):
            return f"it needs {wanted} trials or more"
        return f"it needs about {math.ceil(wanted * len(self.samples_s) / counted):,} trials"

    @property
    def has_p99(self) -> bool:
        return self.is_certain or self.independent >= TRIALS_FOR_P99

    @property
    def interval(self) -> Interval | None:
        return None if self.doubt else statistics.mean_interval(self.samples_s, self.batch, self.unseen_s)

    def total(self) -> Total:
        median_s, p99_s, most_s = (statistics.percentile(self.samples_s, share) for share in (0.5, 0.99, 1.0))
        mean_s = statistics.statistic(self.samples_s, "mean")
        return Total(mean_s, self.interval, median_s, p99_s if self.has_p99 else None, most_s)

    def over(self, baseline: "Evidence", objective: str = "mean") -> Speedup | None:
        """Its speed-up in the "mean" or the "p99"."""
        if objective == "p99":
            found = statistics.p99_speedup(baseline.samples_s, self.samples_s, self._common_batch(baseline))
            is_carried = self.has_p99 and baseline.has_p99
        else:
            found, is_carried = self._mean_speedup(baseline), not self.doubt and not baseline.doubt
        return found and Speedup(found[0], found[1] if is_carried else None)

    def is_ahead_of(self, other: "Evidence") -> bool:
        """Beyond chance. Where the means have no interval, winning clearly more trials will do too."""
        if not (found := self._mean_speedup(other)):
            return True
        (ratio, interval), batch = found, self._common_batch(other)
        if not self.doubt and not other.doubt:
            return (interval[0] if interval else ratio) > 1
        # A tail that the trials understate only adds to the loser's time, so long as it is not the winner's.
        is_light = self.far_tail_s <= np.nanmean(self.samples_s) or not self.doubt
        if is_light and batch.max() >= _TRIALS_TO_COMPARE and interval and interval[0] > 1:
            return True
        return statistics.is_mostly_less(self.samples_s, other.samples_s, batch)

    def _mean_speedup(self, baseline: "Evidence") -> tuple[float, Interval | None] | None:
        is_same = np.array_equal(baseline.samples_s, self.samples_s, equal_nan=True)
        unseen_s = (0.0, 0.0) if is_same else (baseline.unseen_s, self.unseen_s)
        return statistics.speedup(baseline.samples_s, self.samples_s, self._common_batch(baseline), unseen_s)

    def _common_batch(self, other: "Evidence") -> Ints:
        return self.batch if self.independent <= other.independent else other.batch
