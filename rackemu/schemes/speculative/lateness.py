"""Spark's rule for which attempts have run long enough to be copied."""

from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from heapq import heappush, heappushpop
from math import inf
from typing import NamedTuple, Protocol

_MOMENT = 1e-14
"""Of the time now: long enough for all of an instant's events to come first."""


class Rule(NamedTuple):
    quantile: float
    multiplier: float
    min_runtime_s: float


class Clock(Protocol):
    @property
    def now(self) -> float: ...

    def after(self, delay_s: float, then: Callable[[], None]) -> None: ...


class Lateness:
    def __init__(
        self,
        clock: Clock,
        rule: Rule,
        tasks: int,
        running: Mapping[int, Mapping[int, float]],
        on_late: Callable[[list[tuple[int, int]]], None],
    ) -> None:
        """`running` holds the launch times by task and worker. `on_late` gets each such pair once."""
        self._clock, self._rule, self._running, self._on_late = clock, rule, running, on_late
        self._results_to_go = max(1, int(rule.quantile * tasks))
        self.launched: deque[tuple[float, int, int]] = deque()
        """The time, task and worker of the attempts that are not yet late, oldest first."""
        self.times_s = _Median()
        """Of the attempts that succeeded."""
        self._look_at_s = inf

    def on_result(self) -> None:
        self._results_to_go -= 1
        self.plan_a_look()

    def plan_a_look(self) -> None:
        """At the time when the oldest attempt will have run too long, as the median stands now."""
        if self._results_to_go > 0:
            return
        launched = self.launched
        while launched and self._running.get(launched[0][1], {}).get(launched[0][2]) != launched[0][0]:
            launched.popleft()
        if launched and (due_s := launched[0][0] + self._threshold_s()) < self._look_at_s:
            self._look_at_s = due_s
            # Results that are due at that very instant are not late.
            self._clock.after(max(due_s - self._clock.now, 0.0) + _MOMENT * due_s, partial(self._look, due_s))

    def _threshold_s(self) -> float:
        return max(self._rule.multiplier * self.times_s.value(), self._rule.min_runtime_s)

    def _look(self, planned_s: float) -> None:
        if planned_s != self._look_at_s:
            return
        self._look_at_s, threshold_s, now = inf, self._threshold_s(), max(self._clock.now, planned_s)
        late = []
        while self.launched and self.launched[0][0] + threshold_s <= now:
            launched_s, task, worker = self.launched.popleft()
            if self._running.get(task, {}).get(worker) == launched_s:
                late.append((task, worker))
        self._on_late(late)
        self.plan_a_look()


class _Median:
    """Of a growing list. Values are sorted in only when it is asked for, which is late in a stage."""

    def __init__(self) -> None:
        self.unsorted: list[float] = []
        self._lower: list[float] = []
        """Negated, so that the largest is on top. It is as long as the upper half, or one longer."""
        self._upper: list[float] = []

    def value(self) -> float:
        lower, upper = self._lower, self._upper
        for value in self.unsorted:
            if len(lower) > len(upper):
                heappush(upper, -heappushpop(lower, -value))
            else:
                heappush(lower, -heappushpop(upper, value))
        self.unsorted.clear()
        return -lower[0] if len(lower) > len(upper) else (upper[0] - lower[0]) / 2
