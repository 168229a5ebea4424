"""What a straggler model may do that a run's trials have yet to show."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from rackemu.stragglers.distributions import Constant, Distribution, Slow
from rackemu.stragglers.faults import Fault
from rackemu.stragglers.recorded import TraceSource
from rackemu.stragglers.source import Sampler

Sources = Mapping[str, Sequence[tuple[Distribution | TraceSource, Sampler]]]
"""By key of `[stragglers]`."""

_TYPICAL_TRIALS = 15
_FAULT_TIMES = 100_000


class Risks:
    def __init__(self, sources: Sources, faults: Sequence[tuple[Fault, int]]) -> None:
        """Each fault comes with its number of victims."""
        self._sources = sources
        self._faults = [(fault, victims) for fault, victims in faults if fault.is_random]
        self._all = [pair for pairs in sources.values() for pair in pairs]
        self.is_random = bool(self._faults) or not all(isinstance(one, Constant) for one, _ in self._all)
        self.is_heavy = any(isinstance(one, Distribution) and one.is_heavy for one, _ in self._all)

    @property
    def rarest(self) -> float:
        """The chance that a trial has its rarest kind of straggler or fault."""
        return min([self.rarest_fault(math.inf), *(_chance(*pair) for pair in self._all)])

    def rarest_fault(self, within_s: float) -> float:
        """The chance that the rarest fault strikes in a trial of this length."""
        chances = [1.0]
        for fault, victims in self._faults:
            share = 1.0
            if isinstance(fault.at, Distribution):
                share = (fault.at.values(np.random.default_rng(0), _FAULT_TIMES, False) <= within_s).mean()
            chances.append(1 - (1 - fault.probability * share) ** victims or 1.0)
        return min(chances)

    def hold_up_s(self, task_s: float, trials: int) -> float:
        """What waiting for the worst straggler would add. Less, if it is too rare for these trials."""
        slowdown, delay_s = 1.0, 0.0
        for key, worst, chance in self._worst:
            weight = min(trials * chance, 1.0)
            if key == "slowdown":
                slowdown *= 1 + weight * max(worst - 1, 0.0)
            elif key.endswith("delay"):
                delay_s += weight * worst
        return float(task_s * (slowdown - 1) + delay_s)

    @cached_property
    def _worst(self) -> list[tuple[str, float, float]]:
        return [
            (key, _worst_draw(source, sampler), _chance(source, sampler))
            for key, pairs in self._sources.items()
            for source, sampler in pairs
            if not isinstance(source, Constant)
        ]


def _chance(source: Distribution | TraceSource, sampler: Sampler) -> float:
    if not isinstance(source, Slow) or not source.p:
        return 1.0
    return 1 - (1 - source.p) ** sampler.independent or source.p


def _worst_draw(source: Distribution | TraceSource, sampler: Sampler) -> float:
    """That of a typical trial."""
    if isinstance(source, Slow):
        return float(source.value) if source.p else 0.0
    draws = (sampler.draw(trial, 0) for trial in range(_TYPICAL_TRIALS))
    return float(np.median([drawn[np.isfinite(drawn)].max(initial=0.0) for drawn in draws]))
