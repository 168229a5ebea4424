"""How many trials tuning may run. It is counted in trials, never in seconds, so every host picks alike."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from rackemu import limits
from rackemu.errors import InputError
from rackemu.runs.evidence import TRIALS_FOR_INTERVAL, TRIALS_FOR_P99
from rackemu.runs.experiment import Experiment, default_trials

FEWEST_FINAL_TRIALS = 10
_SMALL_CLUSTER, _SMALL_CLUSTER_TRIALS, _FEWEST_TRIALS = 12, 13_000, 200
_FALL = 0.53
"""The trials fall as this power of the workers: a large cluster's cost more, and vary less."""
_FINAL_SHARE = 0.22
_CHEAP_BELOW_WORKERS, _MOST_EXTENSION = 200, 6


def thinning(weight: float) -> float:
    """By how much to divide the trials of a scheme that costs this many of uncoded's.

    Many small tasks cost more to emulate, but they also even out the stragglers, so fewer trials tell.
    """
    return math.sqrt(max(weight, 1.0))


@dataclass(frozen=True)
class Budget:
    search: float
    final: float
    """For all the finalists together."""
    extension: float
    """A close final may run this many times longer."""
    distinct: int | None
    """After this many, trials only repeat."""
    fewest_final: int

    @classmethod
    def of(cls, experiment: Experiment, objective: str, effort: float) -> "Budget":
        if not 0 < effort <= limits.TUNING_EFFORT:
            raise InputError(f"effort = {effort:g}: must be above 0 and at most {limits.TUNING_EFFORT:,}")
        scenario, workers = experiment.scenario, experiment.scenario.racks.workers
        passes = scenario.job.passes
        trials = _SMALL_CLUSTER_TRIALS * (_SMALL_CLUSTER / max(workers, _SMALL_CLUSTER)) ** _FALL
        trials = effort * max(trials / passes, _FEWEST_TRIALS)
        extension = min(max(_CHEAP_BELOW_WORKERS / (workers * passes), 1), _MOST_EXTENSION)
        if objective == "p99" and extension > 2:  # a tail takes more trials to see
            trials, extension = trials * extension / 2, 2
        sources = [s for *_, s in scenario.stragglers.sources() if getattr(s, "dist", None) != "constant"]
        distinct = None
        is_redrawn = any(source.lasts for source in sources)
        if len(sources) < 2 and not is_redrawn and not any(fault.is_random for fault in scenario.fault):
            distinct = experiment.rounds if sources else 1
        needed = TRIALS_FOR_P99 if objective == "p99" else TRIALS_FOR_INTERVAL
        is_cheap = default_trials(workers, passes) >= TRIALS_FOR_P99
        fewest = needed if effort >= 1 and is_cheap else FEWEST_FINAL_TRIALS
        return cls((1 - _FINAL_SHARE) * trials, _FINAL_SHARE * trials, extension, distinct, fewest)

    def final_counts(self, weights: Iterable[float], rounds: int | None) -> range:
        """The fewest and the most trials for each of the finalists, whose trials have these weights."""
        fewest = max(self.fewest_final, round(self.final / sum(map(thinning, weights))))
        most = round(fewest * self.extension)
        if self.distinct and self.distinct <= 2 * most:
            fewest = most = rounds or 2  # with nothing random, an interval takes two
        return range(fewest, most + 1)
