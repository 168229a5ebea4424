"""Emulating the scenarios in `scenarios/papers/`."""

from collections.abc import Mapping
from typing import Any

from rackemu import limits
from rackemu.emulator.outcome import Outcome
from rackemu.emulator.stopwatch import Stopwatch
from rackemu.errors import InputError
from rackemu.examples import ROOT
from rackemu.papers.exhibit import Estimate
from rackemu.runs.experiment import Experiment
from rackemu.runs.parallel.pool import Progress
from rackemu.scenario import load_scenario

Outcomes = dict[str, list[Outcome]]
"""By the scheme's name."""


class Runs:
    """What the exhibits share: their options, the timed calls, and runs that several of them show."""

    def __init__(self, trials: int | None = None, progress: Progress = lambda done, total: None) -> None:
        """`trials` takes the place of each file's own."""
        if trials is not None and not 1 <= trials <= limits.TRIALS:
            raise InputError(f"trials = {trials}, but it must be from 1 to {limits.TRIALS:,}")
        self.trials, self.progress = trials, progress
        self._stopwatch = Stopwatch()
        self._kept: dict[str, Outcomes] = {}

    def experiment(self, file: str, settings: Mapping[str, Any] | None = None) -> Experiment:
        settings = {**(settings or {}), **({} if self.trials is None else {"trials": self.trials})}
        return Experiment(load_scenario(ROOT / "scenarios" / "papers" / file, settings), self._stopwatch)

    def outcomes(self, experiment: Experiment, part: int = 0, parts: int = 1) -> Outcomes:
        """Runs every trial. For the progress bar, this is one `part` of an exhibit's `parts`."""
        outcomes: Outcomes = {scheme.name: [] for scheme in experiment.scenario.scheme}
        for trial in range(experiment.trials):
            for index, done in enumerate(outcomes.values()):
                done.append(experiment.finished(index, trial).run())
            self.progress(part * experiment.trials + trial + 1, parts * experiment.trials)
        return outcomes

    def as_written(self, file: str) -> Outcomes:
        if file not in self._kept:
            self._kept[file] = self.outcomes(self.experiment(file))
        return self._kept[file]

    def mean_times(self, file: str) -> dict[str, Estimate]:
        return {name: mean_time(outcomes) for name, outcomes in self.as_written(file).items()}


def mean_time(outcomes: list[Outcome]) -> Estimate:
    return Estimate.of([outcome.total_s for outcome in outcomes if outcome.total_s is not None])
