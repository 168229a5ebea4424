"""A scheme's totals, and the figures that they can carry."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rackemu.arrays import Floats, Ints
from rackemu.runs import statistics
from rackemu.runs.result import Speedup, Total
from rackemu.runs.statistics import Interval
from rackemu.stragglers.risks import Risks

TRIALS_FOR_INTERVAL = 30
TRIALS_FOR_P99 = 300
"""These have a trial beyond the true p99, 19 times in 20."""
NO_VARIANCE = "the stragglers' tail is too heavy for a mean to settle, so go by p50 and p99"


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

    @cached_property
    def independent(self) -> int:
        return int(self.batch.max()) + 1

    @cached_property
    def is_certain(self) -> bool:
        return not self.risks.is_random and not np.ptp(np.nan_to_num(self.samples_s))

    @cached_property
    def doubt(self) -> str | None:
        """Why the mean has no interval."""
        if self.is_certain or not (mean_s := statistics.statistic(self.samples_s, "mean")):
            return None
        completed = len(np.unique(self.batch[~np.isnan(self.samples_s)]))
        if completed < TRIALS_FOR_INTERVAL:
            return f"it takes {TRIALS_FOR_INTERVAL} independent, completed trials"
        if self.risks.is_heavy and (
            completed < TRIALS_FOR_P99 or not statistics.has_variance(self.samples_s)
        ):
            return NO_VARIANCE
        if len(self.samples_s) < (needed := trials_to_meet(self.risks.rarest_fault(mean_s))):
            return f"it takes {needed:,} trials to be sure of meeting the rarest fault"
        return None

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
        pair = baseline.samples_s, self.samples_s, self._common_batch(baseline)
        if objective == "p99":
            found, is_carried = statistics.p99_speedup(*pair), self.has_p99 and baseline.has_p99
        else:
            is_same = np.array_equal(baseline.samples_s, self.samples_s, equal_nan=True)
            found = statistics.speedup(*pair, (0.0, 0.0) if is_same else (baseline.unseen_s, self.unseen_s))
            is_carried = not self.doubt and not baseline.doubt
        return found and Speedup(found[0], found[1] if is_carried else None)

    def is_ahead_of(self, other: "Evidence") -> bool:
        """Beyond chance: by the speed-up's interval or, if it has none, by how often it was faster."""
        if not (speedup := self.over(other)):
            return True
        if speedup.ci95 or (self.is_certain and other.is_certain):
            return (speedup.ci95[0] if speedup.ci95 else speedup.ratio) > 1
        return statistics.is_mostly_less(self.samples_s, other.samples_s, self._common_batch(other))

    def _common_batch(self, other: "Evidence") -> Ints:
        return self.batch if self.independent <= other.independent else other.batch
