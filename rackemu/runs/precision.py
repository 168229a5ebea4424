"""Running until the figures are as precise as was asked."""

import math
from collections.abc import Sequence

from rackemu import limits
from rackemu.runs import statistics
from rackemu.runs.evidence import Evidence
from rackemu.runs.experiment import Experiment
from rackemu.runs.tally import Tally
from rackemu.scenario.precision import Precision

_LEAST_GROWTH, _MOST_GROWTH = 1.1, 2.0
_TRIALS_TO_JUDGE_A_TAIL = 2000


def trials_wanted(experiment: Experiment, tallies: Sequence[Tally]) -> int:
    """The count at which to look again; the present one, to stop. It depends on the samples alone."""
    trials = len(tallies[0])
    if (
        not experiment.precision
        or _never_settles(experiment, tallies)
        or (excess := _reached(experiment, tallies) / experiment.precision.share) <= 1
    ):
        return trials
    return min(math.ceil(trials * min(max(excess**2, _LEAST_GROWTH), _MOST_GROWTH)), _most(experiment))


def precision_notes(experiment: Experiment, tallies: Sequence[Tally]) -> list[str]:
    if not (asked := experiment.precision):
        return []
    trials, reached = len(tallies[0]), _reached(experiment, tallies)
    if reached <= asked.share:
        return [f'The precision "{asked}" was reached, at 95% confidence, in {trials:,} trials.']
    why = ""
    if trials >= _most(experiment):
        why = (
            f", because the trace has only {trials:,} rounds"
            if trials == experiment.rounds
            else ", which is the most allowed"
        )
    now = f" The widest 95% interval is ±{reached:.2%}." if reached < math.inf else ""
    return [f'The precision "{asked}" was not reached in {trials:,} trials{why}.{now}']


def _most(experiment: Experiment) -> int:
    return min(experiment.rounds or limits.PRECISION_TRIALS, limits.PRECISION_TRIALS)


def _evidence(experiment: Experiment, tallies: Sequence[Tally]) -> list[Evidence]:
    return [experiment.evidence(index, tally.samples_s) for index, tally in enumerate(tallies)]


def _never_settles(experiment: Experiment, tallies: Sequence[Tally]) -> bool:
    assert experiment.precision
    return (
        experiment.precision.statistic == "mean"
        and len(tallies[0]) >= _TRIALS_TO_JUDGE_A_TAIL
        and any(one.doubt and one.doubt.never_settles for one in _evidence(experiment, tallies))
    )


def _reached(experiment: Experiment, tallies: Sequence[Tally]) -> float:
    assert experiment.precision
    return max(_share(experiment.precision, evidence) for evidence in _evidence(experiment, tallies))


def _share(precision: Precision, evidence: Evidence) -> float:
    """How far the interval reaches, over the figure. A figure that does not exist needs no more trials."""
    value = statistics.statistic(evidence.samples_s, precision.statistic)
    if not value or evidence.is_certain:
        return 0.0
    if precision.statistic == "mean":
        interval = evidence.interval
    else:
        interval = statistics.percentile_interval(evidence.samples_s, 0.99, evidence.independent)
    return max(interval[1] - value, value - interval[0]) / value if interval else math.inf
