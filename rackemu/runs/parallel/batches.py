"""Handing an experiment's trials to a pool, and tallying them in order."""

import gc
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from rackemu.arrays import Floats
from rackemu.emulator.outcome import Outcome
from rackemu.errors import InputError
from rackemu.runs.experiment import PILOT_TRIALS, Experiment
from rackemu.runs.parallel.interrupts import uninterrupted
from rackemu.runs.parallel.pool import Call, Progress, SharedInput, WorkerPool
from rackemu.runs.precision import trials_wanted
from rackemu.runs.tally import Tally

_BATCH_S = 0.2
"""Long beside the cost of sending a batch, and short beside a run."""


class Batches:
    """Every scheme's tally holds the same trials at all times, so that Ctrl-C leaves a fair comparison."""

    def __init__(self, experiment: Experiment, pool: WorkerPool, progress: Progress | None = None) -> None:
        self._experiment, self._pool, self._progress = experiment, pool, progress
        self._shared = SharedInput(experiment, experiment.memory_bytes)
        self._names = [scheme.name for scheme in experiment.scenario.scheme]
        self._trial_s = [0.0] * len(self._names)
        self._awaits_stand_ins = experiment.arithmetic == "full"
        self.tallies = [Tally() for _ in self._names]
        self.answers: dict[str, Floats] = {}

    def run(self) -> None:
        """The experiment's count of trials, or as many as its precision takes."""
        wanted = self._experiment.trials
        while len(self.tallies[0]) < wanted:
            self.run_to(wanted)
            wanted = trials_wanted(self._experiment, self.tallies)

    def run_to(self, trials: int) -> None:
        self._goal = trials
        if self._awaits_stand_ins:
            self._run_to(min(trials, PILOT_TRIALS), here := WorkerPool(jobs=1))
            self._pool.alone_s += here.alone_s  # what it spent, as it had none to begin with
            if trials > PILOT_TRIALS:
                self._awaits_stand_ins = False
                self._change_to_stand_ins()
        self._run_to(trials, self._pool)
        if self._shared.value is not self._experiment:
            self._add_missing_answers()

    def _add_missing_answers(self) -> None:
        """For schemes that completed none of the full-size trials."""
        for scheme, (name, tally) in enumerate(zip(self._names, self.tallies)):
            if tally.completed and name not in self.answers:
                first = int(np.isnan(tally.samples_s).argmin())
                _, answer = _run_batch(scheme, range(first, first + 1), True, False, self._experiment)
                self._add(scheme, [], answer)

    def _change_to_stand_ins(self) -> None:
        """Unless the real matrices made a difference to the first trials, as ill-conditioned ones may."""
        self._experiment.take_timings(())
        light = self._experiment.on_stand_ins()
        with suppress(InputError):  # a user's scheme may need the real shapes
            totals_s = [
                [light.finished(scheme, number).run().total_s for number in range(PILOT_TRIALS)]
                for scheme in range(len(self._names))
            ]
            full_s = [tally.samples_s for tally in self.tallies]
            if np.allclose(np.array(totals_s, float), full_s, rtol=1e-9, atol=0, equal_nan=True):
                self._shared = SharedInput(light, light.memory_bytes)

    def _run_to(self, trials: int, pool: WorkerPool) -> None:
        spans: deque[range] = deque()
        arrived: dict[int, dict[int, tuple[list[Outcome], Floats | None]]] = {}
        for (scheme, span), batch, seconds in pool.completed(self._calls(trials, spans, pool)):
            self._trial_s[scheme] = seconds / len(span)
            arrived.setdefault(span.start, {})[scheme] = batch
            while spans and len(arrived.get(spans[0].start, ())) == len(self._names):
                with uninterrupted():
                    for index, (outcomes, answer) in arrived.pop(spans.popleft().start).items():
                        self._add(index, outcomes, answer)
                if self._progress:
                    self._progress(len(self.tallies[0]), self._goal)

    def _add(self, scheme: int, outcomes: list[Outcome], answer: Floats | None) -> None:
        for outcome in outcomes:
            self.tallies[scheme].add(outcome)
        if answer is not None:
            self.answers.setdefault(self._names[scheme], answer)

    def _calls(self, trials: int, spans: deque[range], pool: WorkerPool) -> Iterator[Call]:
        experiment, start = self._experiment, len(self.tallies[0])
        while start < trials:
            size, left = 1, trials - start
            if pool.takes(self._shared.memory_bytes):
                size = int(min(_BATCH_S / (max(self._trial_s) or _BATCH_S), left / (2 * pool.slots))) or 1
            spans.append(span := range(start, start + size))
            for scheme, name in enumerate(self._names):
                if is_shared := pool.takes(self._shared.memory_bytes):
                    experiment.take_timings(range(start, min(PILOT_TRIALS, trials)))
                batch = partial(_run_batch, scheme, span, name not in self.answers, is_shared)
                yield Call((scheme, span), self._shared, batch)
            start += size


def _run_batch(
    scheme: int, numbers: range, wants_answer: bool, is_shared: bool, experiment: Experiment
) -> tuple[list[Outcome], Floats | None]:
    if is_shared:  # loky takes memory that grows after a process's first call for a leak
        experiment.compute_products()
    job, outcomes, answer = experiment.scenario.job, [], None
    for number in numbers:
        trial = experiment.finished(scheme, number)
        outcomes.append(trial.run())
        if wants_answer and answer is None and experiment.arithmetic == "full" and trial.answer is not None:
            answer = trial.answer[:, 0] if len(job.shapes[1]) == 1 else trial.answer
        del trial
        gc.collect(1)  # its parts refer to each other, and Python would let those of many trials pile up
    return outcomes, answer
