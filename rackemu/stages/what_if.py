"""What a stage would have taken without a cause, or with a remedy."""

from dataclasses import replace
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from rackemu.stages.remedies import REMEDIES, Remedy, most_pieces
from rackemu.stages.stage import CAUSES, STRAGGLING, Stage
from rackemu.stages.trial import StageTrial

_TASKS_PER_SCHEME, _FEWEST_TRIALS, _MOST_TRIALS = 250_000, 2, 20
_TRIALS_PER_SEARCH_TRIAL = 4
_SEARCH_SEED = 2**40
"""Added to the seed, so that no remedy is fitted to the draws that judge it."""


class Tried(NamedTuple):
    remedy: Remedy
    trials: int
    mean_s: float


class WhatIf:
    def __init__(self, stage: Stage, seed: int, trials: int | None = None) -> None:
        self.stage, self._seed = stage, seed
        self.trials = trials or min(
            max(_TASKS_PER_SCHEME // (stage.needed * most_pieces(stage)), _FEWEST_TRIALS), _MOST_TRIALS
        )
        """The default for a run."""
        self._search_trials = max(self.trials // _TRIALS_PER_SEARCH_TRIAL, 1)

    @cached_property
    def recorded_s(self) -> float:
        return _mean_s(self.stage, self._seed, self.trials)

    @cached_property
    def floor_s(self) -> float:
        """Its time with no stragglers."""
        return self.time_without_s(*STRAGGLING)

    @cached_property
    def causes_s(self) -> dict[str, float]:
        """What it would save without each."""
        return {cause: self.recorded_s - self.time_without_s(cause) for cause in CAUSES}

    def time_without_s(self, *causes: str) -> float:
        """Shorter tasks can happen to pack worse, which is no cost of removing a cause."""
        stage = self.stage.without(*causes)
        if stage is self.stage:
            return self.recorded_s
        return min(_mean_s(stage, self._seed, self.trials), self.recorded_s)

    def with_remedy(self, remedy: Remedy) -> Stage:
        """What a code or a copy would gain past the floor comes from how the tasks happen to pack."""
        stage = remedy.applied(self.stage)
        return replace(stage, floor_s=self.floor_s) if remedy.escapes_only else stage

    def search(self, most_extra_work: float | None = None) -> tuple[list[Remedy], list[Tried]]:
        """The mildest remedy of each kind that is as good as its best, and all that were tried."""
        best, tried = [], []
        for kind in REMEDIES.values():
            remedies = [kind.model_validate(keys) for keys in kind.candidates(self.stage)]
            if kind.is_code and most_extra_work is not None:
                remedies = [
                    one for one in remedies if self.work(one.applied(self.stage)) - 1 <= most_extra_work
                ]
            if len(remedies) > 1:
                rivals = list(map(self._tried, remedies))
                least_s = min(rival.mean_s for rival in rivals)
                enough_s = max(kind.good_enough_s(least_s, self.recorded_s), least_s)
                remedies = [rival.remedy for rival in rivals if rival.mean_s <= enough_s]
                tried += rivals
            best += remedies[:1]
        return best, tried

    def work(self, stage: Stage) -> float:
        """Of another stage's tasks, over that of the recorded ones."""
        recorded_s = self.stage.tasks.work_s.sum()
        return round(float(stage.tasks.work_s.sum() / recorded_s), 12) if recorded_s else 1.0

    def _tried(self, remedy: Remedy) -> Tried:
        stage = self.with_remedy(remedy)
        trials = self._search_trials if stage.is_random else 1
        return Tried(remedy, trials, _mean_s(stage, self._seed + _SEARCH_SEED, trials))


def _mean_s(stage: Stage, seed: int, trials: int) -> float:
    numbers = range(trials if stage.is_random else 1)
    return fmean(StageTrial(stage, seed, number).run().total_s or 0.0 for number in numbers)
