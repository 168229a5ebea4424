"""One trial of every scheme, run side by side to be watched. No figure of a result comes from it."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

import numpy as np

from rackemu.arrays import Floats
from rackemu.emulator.driver import play
from rackemu.emulator.trial import no_garbage_collection
from rackemu.runs.experiment import Experiment
from rackemu.runs.parallel.batches import Batches
from rackemu.runs.picks import pick_trial
from rackemu.timeline import Timeline

_CANDIDATES, _CANDIDATE_TASKS = 9, 4000


@dataclass(frozen=True)
class LiveTrial:
    experiment: Experiment
    trial: int
    length_s: float
    """Until the last scheme ends."""

    @classmethod
    def typical(cls, experiment: Experiment, batches: Batches) -> "LiveTrial":
        """Runs the first few trials and picks among them, since trial 0 may be a fluke."""
        affordable = _CANDIDATE_TASKS // experiment.scenario.racks.workers or 1
        batches.run_to(min(experiment.trials, affordable, _CANDIDATES))
        return cls.among(experiment, np.array([tally.samples_s for tally in batches.tallies]))

    @classmethod
    def among(cls, experiment: Experiment, totals_s: Floats) -> "LiveTrial":
        """`totals_s` is [scheme, trial]."""
        trial = pick_trial(totals_s, 0, "typical")
        lengths_s = (
            experiment.timeline(scheme, trial).end_s if np.isnan(total_s) else total_s
            for scheme, total_s in enumerate(totals_s[:, trial].tolist())
        )
        return cls(experiment, trial, max(lengths_s))

    async def frames(self, step_s: float, frame_s: float) -> AsyncIterator[Sequence[Timeline]]:
        """The timelines so far, after each step."""
        schemes = range(len(self.experiment.scenario.scheme))
        trials = [self.experiment.trial(scheme, self.trial, record=True) for scheme in schemes]
        with no_garbage_collection():  # a scan would hold up a frame
            async for _ in play(trials, step_s, frame_s, self.length_s):
                yield [trial.timeline() for trial in trials]
