"""A static scheme's compute time follows from the stragglers' draws, and drawing is nearly free.

So thousands of draws show its rare slow trials, and say how lucky each emulated trial was. Taking that luck
out (a control variate) leaves the mean as it was, with far less noise.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from rackemu.arrays import Floats, Ints
from rackemu.runs.experiment import Experiment

_MOST_DRAWS, _FEWEST_DRAWS = 4000, 200
_MOST_ENDS = 800_000
"""For one scheme: its tasks times the draws."""


class Screen:
    def __init__(self, experiment: Experiment, number: Callable[[int], int] = int) -> None:
        """`number` gives the trial of each draw."""
        scenario, self._sampler = experiment.scenario, experiment.samplers[0]
        sources = (*scenario.stragglers.slowdown, *scenario.stragglers.delay)
        is_held = bool(sources) and not any(source.lasts for source in sources)
        self._differs_by_task = any(source.per == "task" for source in sources)
        most = max(_MOST_ENDS // scenario.racks.workers, _FEWEST_DRAWS)
        draws = min(most, self._sampler.rounds or _MOST_DRAWS, _MOST_DRAWS)
        self._numbers = list(map(number, range(draws if is_held and self._sampler.risks.is_random else 0)))

    def compute_s(self, experiment: Experiment, scheme: int) -> Floats | None:
        """In each draw, with no network. None if the scheme or the stragglers cannot be screened."""
        keys, program = experiment.scenario.scheme[scheme], experiment.programs[scheme]
        if keys.adapts or program.loop or not self._numbers or not np.isfinite(self._draws).all():
            return None
        workers, task_s = program.tasks
        turn = _turns(workers)
        if workers.max() >= program.cluster.workers or (self._differs_by_task and turn.max() > 1):
            return None
        slowdown, delay_s = self._draws[:, : max(_MOST_ENDS // len(workers), _FEWEST_DRAWS), workers]
        ends_s = turn * (task_s * slowdown + experiment.scenario.job.task_overhead) + delay_s
        return keys.decodable_s(program.plan, ends_s)

    @cached_property
    def _draws(self) -> Floats:
        """[slowdown or delay, draw, worker]."""
        return np.stack([self._sampler.conditions(number).task(0) for number in self._numbers], axis=1)


def without_luck(totals_s: Floats, compute_s: Floats) -> Floats:
    """Each trial takes the mean compute time of its share of the draws, so their noise still counts."""
    shares_s = [share.mean() for share in np.array_split(compute_s, len(totals_s))]
    evened_s: Floats = totals_s - compute_s[: len(totals_s)] + shares_s
    return evened_s


def _turns(workers: Ints) -> Ints:
    """Each task's place in its worker's queue, from 1."""
    order = np.argsort(workers, kind="stable")
    turns = np.empty_like(order)
    turns[order] = np.arange(1, len(order) + 1) - np.searchsorted(workers[order], workers[order])
    return turns
