"""How long an operation takes on its node, given the stragglers and the pauses."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from math import inf

import numpy as np
from simpy import Environment

from rackemu.arrays import Floats
from rackemu.stragglers.conditions import Conditions

_LOOK_AHEAD = 16
"""Spells that a node works through in one sleep. It may be cancelled long before it would finish."""
_ROUNDING = 1 + 1e-12
"""Work that overruns a spell by no more than this ends in it, and does not wait out the next one's stall."""


@dataclass(slots=True)
class _Spell:
    """A time in which no source with `lasts` draws again."""

    end_s: float
    slowdown: memoryview
    stalls: list[tuple[float, memoryview]]
    """For each delay: when its period began, and each worker's draw."""
    next: "_Spell | None" = None


class Pace:
    def __init__(self, env: Environment, workers: int, conditions: Conditions, overhead_s: float) -> None:
        self._env, self._workers, self._overhead_s = env, workers, overhead_s
        self._draws = cache(lambda attempt: [drawn.data for drawn in conditions.task(attempt)])
        self._start_delay_s = conditions.start_delay_s.data
        self._attempts = [0] * workers
        self._ready_s = [0.0] * workers
        """When each worker's own delay is over. It runs from its first attempt, even if that is cancelled."""
        self._slowdowns, self._delays = conditions.periodic["slowdown"], conditions.periodic["delay"]
        self._spell = self._spell_at(0.0) if self._slowdowns or self._delays else None
        self.pauses: defaultdict[int, list[tuple[float, float]]] = defaultdict(list)
        """By node. They are known ahead, so that an operation's end is too."""

    def sleeps(self, node: int, nominal_s: float, is_task: bool, now: float) -> Iterable[float] | None:
        """The seconds of an operation that starts now, in one or more parts. None if it never returns."""
        work_s, wait_s = nominal_s, 0.0
        if node < self._workers:
            attempt = self._attempts[node] if is_task else 0
            slowdown, delay_s = self._draws(attempt)
            work_s = nominal_s and nominal_s * slowdown[node]
            if is_task:
                self._attempts[node] = attempt + 1
                wait_s = delay_s[node] + self._overhead_s
                if not attempt:
                    self._ready_s[node] = now + self._start_delay_s[node]
                elif self._ready_s[node] > now:
                    wait_s += self._ready_s[node] - now
            if work_s + wait_s == inf:
                return None
            if self._spell:
                return self._through_spells(node, nominal_s, work_s, wait_s, is_task)
        if node in self.pauses:
            return [_with_pauses(now, work_s + wait_s, self.pauses[node])]
        return [work_s + wait_s]

    def _through_spells(
        self, node: int, nominal_s: float, work_s: float, wait_s: float, is_task: bool
    ) -> Iterator[float]:
        env, pauses = self._env, self.pauses.get(node, [])
        for source in self._slowdowns:
            source.check_span(nominal_s)
        yield _with_pauses(env.now, wait_s, pauses)
        stalled_from_s = self._ready_s[node] + self._overhead_s
        while True:
            if pauses:
                yield _with_pauses(env.now, 0.0, pauses)
            now = time_s = env.now
            horizon_s = min((start_s for start_s, _ in pauses if start_s > now), default=inf)
            spell = self._spell_now(now)
            for _ in range(_LOOK_AHEAD):
                end_s = spell.end_s if spell.end_s < horizon_s else horizon_s
                for start_s, delay_s in spell.stalls if is_task else ():
                    time_s = max(time_s, max(start_s, stalled_from_s) + delay_s[node])
                if time_s < end_s:
                    slowdown = spell.slowdown[node]
                    if not work_s or time_s + work_s * slowdown <= end_s * _ROUNDING:
                        yield time_s - now + (work_s and work_s * slowdown)
                        return
                    work_s = max(work_s - (end_s - time_s) / slowdown, 0.0)
                time_s = end_s
                if end_s == horizon_s:
                    break
                spell.next = spell.next or self._spell_at(end_s)
                spell = spell.next
            yield time_s - now

    def _spell_now(self, now: float) -> _Spell:
        assert self._spell
        while self._spell.end_s <= now:
            self._spell = self._spell.next or self._spell_at(now)
        return self._spell

    def _spell_at(self, time_s: float) -> _Spell:
        periods = {source: source.period(time_s) for source in (*self._slowdowns, *self._delays)}
        factors = (source.values(periods[source]) for source in self._slowdowns)
        stalls: dict[float, Floats] = {}
        for source in self._delays:  # those that begin together add up
            start_s = periods[source] * source.lasts_s
            stalls[start_s] = source.values(periods[source]) + stalls.get(start_s, 0.0)
        return _Spell(
            min((period + 1) * source.lasts_s for source, period in periods.items()),
            math.prod(factors, start=np.ones(self._workers)).data,
            [(start_s, delay_s.data) for start_s, delay_s in stalls.items()],
        )


def _with_pauses(now: float, duration_s: float, pauses: list[tuple[float, float]]) -> float:
    resumed_s = now
    for start_s, end_s in sorted(pauses):
        if end_s > resumed_s and (start_s < now + duration_s or start_s <= now):
            duration_s += end_s - max(start_s, resumed_s)
            resumed_s = end_s
    return duration_s
