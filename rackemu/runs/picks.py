"""The trials worth looking at, and their timelines. A trial that did not complete counts as the slowest."""

from collections.abc import Sequence
from operator import methodcaller
from typing import TYPE_CHECKING

import numpy as np

from rackemu.arrays import Floats
from rackemu.errors import InputError
from rackemu.timeline import Timeline

if TYPE_CHECKING:
    from rackemu.runs.experiment import Experiment
    from rackemu.runs.parallel.pool import Progress

PICKS = ("typical", "median", "slowest")
"""The typical trial is the same for every scheme. The median and the slowest are each scheme's own."""


def pick_trial(totals_s: Floats, scheme: int, pick: str) -> int:
    """`totals_s` is [scheme, trial], with nan for a trial that did not complete."""
    middle = np.argsort(totals_s, kind="stable")[:, (totals_s.shape[1] - 1) // 2]
    if pick != "typical":
        return int(middle[scheme] if pick == "median" else totals_s[scheme].argmax())
    medians_s = np.take_along_axis(totals_s, middle[:, None], axis=1)
    with np.errstate(invalid="ignore"):
        distance = np.nan_to_num(abs(totals_s - medians_s) / (totals_s + medians_s))
    return int((distance + (np.isnan(totals_s) != np.isnan(medians_s))).sum(axis=0).argmin())


class Reruns:
    """The `Timelines` of a run in memory. Trials go unrecorded, so each is run again when asked for."""

    def __init__(self, experiment: "Experiment", samples_s: Sequence[Sequence[float | None]]) -> None:
        self._experiment, self._samples_s = experiment, samples_s
        self._made: dict[tuple[int, int], Timeline] = {}

    def __call__(self, scheme: int, trial: int | str) -> Timeline:
        if isinstance(trial, str):
            trial = pick_trial(np.array(self._samples_s, float), scheme, trial)
        samples_s = self._samples_s[scheme]
        if not 0 <= trial < len(samples_s):
            raise InputError(f"there is no trial {trial}; they are numbered 0 to {len(samples_s) - 1}")
        if (scheme, trial) not in self._made:
            self._made[scheme, trial] = self._experiment.timeline(scheme, trial, samples_s[trial])
        return self._made[scheme, trial]

    def make_picked(self, jobs: int | None, progress: "Progress") -> None:
        """Runs every picked trial now, on several cores if they are slow."""
        from rackemu.runs.parallel.pool import ALONE_S, Call, SharedInput, WorkerPool

        experiment, totals_s = self._experiment, np.array(self._samples_s, float)
        picked = {(s, pick_trial(totals_s, s, pick)) for s in range(len(totals_s)) for pick in PICKS}
        shared = SharedInput(experiment, experiment.memory_bytes + experiment.saving_bytes)
        # Another process would compute the products again, and might time them differently.
        can_share = experiment.arithmetic != "full" and not experiment.is_measured
        calls = (
            Call(
                (scheme, trial),
                shared,
                methodcaller("timeline", scheme, trial, self._samples_s[scheme][trial]),
            )
            for scheme, trial in sorted(picked)
        )
        progress(0, len(picked))
        with WorkerPool(jobs if can_share else 1) as pool:
            pool.alone_s = ALONE_S
            for done, (key, timeline, _) in enumerate(pool.completed(calls, queued=1), 1):
                self._made[key] = timeline
                progress(done, len(picked))
