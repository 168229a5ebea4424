"""What a straggler model may do that a run's trials have yet to show."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rackemu.arrays import Floats
from rackemu.stragglers.distributions import Constant, Distribution, Slow
from rackemu.stragglers.faults import Fault
from rackemu.stragglers.recorded import TraceSource
from rackemu.stragglers.source import Sampler

Sources = Mapping[str, Sequence[tuple[Distribution | TraceSource, Sampler]]]
"""By key of `[stragglers]`."""

_TYPICAL_TRIALS = 15
_MANY_DRAWS = 100_000
_CRASH_S = 120.0
"""About what a crash costs a scheduler that waits to detect it."""
_NEGLIGIBLE = 1e-3
"""Of a mean."""


class _Straggler(NamedTuple):
    value: float
    chance: float = 1.0
    """That a trial has one."""


class Risks:
    def __init__(self, sources: Sources, faults: Sequence[tuple[Fault, int]]) -> None:
        """Each fault comes with its number of victims."""
        self._faults = [(fault, victims) for fault, victims in faults if fault.is_random]
        self._sources = [
            (key, source, sampler)
            for key, pairs in sources.items()
            for source, sampler in pairs
            if not isinstance(source, Constant)
        ]
        self.is_random = bool(self._faults or self._sources)
        self.slows_uplinks = any(key == "uplink_slowdown" for key, *_ in self._sources)

    @property
    def rarest_share(self) -> float:
        """The chance that a trial has a straggler from its rarest `share` source."""
        shares = (
            worst for (_, source, _), worst in zip(self._sources, self._worst) if isinstance(source, Slow)
        )
        return min((worst[0].chance for worst in shares if worst), default=1.0)

    def rarest_fault(self, mean_s: float) -> float:
        """The chance that a trial of this length has the rarest of the faults that could move its mean."""
        chances = [1.0]
        for (fault, victims), starts_s in zip(self._faults, self._fault_starts_s):
            chance = _at_least_one(fault.probability * _share_below(starts_s, mean_s), victims)
            if chance * (fault.duration or max(_CRASH_S, mean_s)) > _NEGLIGIBLE * mean_s:
                chances.append(chance)
        return min(chances)

    def hold_up_s(self, task_s: float, uplink_s: float, trials: int) -> float:
        """What waiting for the worst straggler would add. Less, if it is too rare for these trials.

        `uplink_s` is what the busiest uplink needs for its transfers.
        """
        on_tasks_s = on_uplinks_s = 0.0
        for (key, source, _), worst in zip(self._sources, self._worst):
            is_on_uplinks = key == "uplink_slowdown"
            slowed_s = uplink_s + on_uplinks_s if is_on_uplinks else task_s + on_tasks_s
            costs_s = (
                min(trials * one.chance, 1) * _cost_s(key, source, one.value, slowed_s) for one in worst
            )
            if is_on_uplinks:
                on_uplinks_s += max(costs_s, default=0.0)
            else:
                on_tasks_s += max(costs_s, default=0.0)
        return float(on_tasks_s + on_uplinks_s)

    def far_tail_s(self, task_s: float, uplink_s: float) -> float:
        """What one draw in 100,000 adds, from the sources with a heavy tail."""
        costs_s = (
            _cost_s(key, source, value, uplink_s if key == "uplink_slowdown" else task_s)
            for key, source, value in self._far_draws
        )
        return max(costs_s, default=0.0)

    @cached_property
    def _worst(self) -> list[list[_Straggler]]:
        return [list(_worst_of(source, sampler)) for _, source, sampler in self._sources]

    @cached_property
    def _far_draws(self) -> list[tuple[str, Distribution, float]]:
        return [
            (key, source, float(_many(source).max()))
            for key, source, _ in self._sources
            if isinstance(source, Distribution) and source.is_heavy
        ]

    @cached_property
    def _fault_starts_s(self) -> list[Floats]:
        starts = (fault.at for fault, _ in self._faults)
        return [np.sort(_many(at)) if isinstance(at, Distribution) else np.zeros(1) for at in starts]


def _worst_of(source: Distribution | TraceSource, sampler: Sampler) -> Iterator[_Straggler]:
    if isinstance(source, Slow):
        if source.p:
            yield _Straggler(source.value, _at_least_one(source.p, sampler.independent))
        return
    draws = (sampler.draw(trial, 0) for trial in range(_TYPICAL_TRIALS))
    yield _Straggler(float(np.median([drawn[np.isfinite(drawn)].max(initial=0.0) for drawn in draws])))
    if sampler.pool is not None:
        yield _Straggler(float(sampler.pool.max()), _at_least_one(1 / len(sampler.pool), sampler.independent))


def _cost_s(key: str, source: Distribution | TraceSource, value: float, slowed_s: float) -> float:
    cost_s = slowed_s * max(value - 1, 0.0) if key.endswith("slowdown") else value
    return min(cost_s, source.lasts or math.inf)


def _share_below(ordered: Floats, limit: float) -> float:
    """Draws that come close to zero, as an exponential's do, are taken to go on evenly below the least."""
    if limit < ordered[0] < _NEGLIGIBLE * ordered[len(ordered) // 2]:
        return float(limit / ordered[0] / len(ordered))
    return float(np.searchsorted(ordered, limit, "right") / len(ordered))


def _at_least_one(chance: float, tries: int) -> float:
    return 1 - (1 - chance) ** tries or chance


def _many(distribution: Distribution) -> Floats:
    return distribution.values(np.random.default_rng(0), _MANY_DRAWS, False)
