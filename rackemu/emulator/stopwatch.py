"""Timing real numpy calls, once for each shape."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from rackemu.codes.decoder import Cost

Prepare = Callable[[], Callable[[], object]]
"""Gets a call's inputs ready, and returns the call."""

_SAME_SHAPE = math.log(1.5)
"""Decodes differ from trial to trial. One this close in flops to a timed one is scaled from it."""
_SHORTEST_READING_S = 1e-3
_FINE_TICK_S = _SHORTEST_READING_S / 20


def one_blas_thread() -> AbstractContextManager[Any]:
    """A node has one core; and rounding, which checks depend on, then does not vary with the host's cores."""
    limit: AbstractContextManager[Any] = _blas().limit(limits=1)
    return limit


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def cpu_seconds(call: Callable[[], object]) -> float:
    """The least CPU time of several runs: noise on the host only ever adds."""
    # Until glibc has freed a block this large it maps fresh pages for every call, which can take 15x as long.
    np.empty(30 * 2**20, np.uint8)
    times_s: list[float] = []
    with one_blas_thread():
        repeats = 1
        while len(times_s) < (3 if sum(times_s) < 1 else 1) or (len(times_s) < 7 and sum(times_s) < 0.1):
            spent_s = _reading_s(call, repeats)
            if spent_s < _SHORTEST_READING_S:
                repeats *= 4
            else:
                times_s.append(spent_s / repeats)
    return min(times_s)


def _reading_s(call: Callable[[], object], repeats: int) -> float:
    clock, tick_s = _cpu_clock()
    cpu_start_s, wall_start_s = clock(), time.perf_counter()
    for _ in range(repeats):
        call()
    wall_s, cpu_s = time.perf_counter() - wall_start_s, clock() - cpu_start_s
    # Both bound the CPU time from above: the wall clock closely on a quiet host, and the other on a busy one.
    return cpu_s if tick_s <= _FINE_TICK_S else min(wall_s, cpu_s + tick_s)


@cache
def _cpu_clock() -> tuple[Callable[[], float], float]:
    """With its tick, which is watched for: Windows states 100 ns for a clock that moves every 15.6 ms."""
    # A BLAS that cannot be held to one thread, such as macOS's Accelerate, is charged for all that it uses.
    is_limited = bool(_blas().select(user_api="blas").info())
    clock = time.thread_time if is_limited else time.process_time
    steps_s = []
    for _ in range(3):
        start_s = clock()
        while (now_s := clock()) == start_s:
            pass
        steps_s.append(now_s - start_s)
    return clock, min(steps_s)


@cache
def machine_rates() -> tuple[float, float]:
    """Flops and bytes a second on one core here."""
    square, tall = np.ones((400, 400)), np.ones((8192, 1024))
    flops = 2 * len(square) ** 3 / cpu_seconds(partial(np.matmul, square, square))
    return flops, tall.nbytes / cpu_seconds(partial(np.matmul, tall, tall[0]))


@dataclass
class Stopwatch:
    """Plain data, so that what one process measured can serve in others."""

    timings: dict[str, dict[float, float]] = field(default_factory=dict)
    """Seconds by label and flops."""
    rates: tuple[float, float] | None = None
    frozen: bool = False
    """Nothing more is timed: the nearest timing is scaled, or else the rates stand in."""
    _scaled: dict[tuple[str, float], float] = field(default_factory=dict, repr=False, compare=False)
    """Answers already given, which a nearer timing must not change: a trial run again has to match."""

    def freeze(self) -> None:
        self.rates, self.frozen = self.rates or machine_rates(), True

    def estimated(self, cost: Cost) -> float:
        self.rates = self.rates or machine_rates()
        return max(cost.flops / self.rates[0], cost.touched_bytes / self.rates[1])

    def measured(self, cost: Cost, prepare: Prepare, operations: int = 1) -> float:
        """The seconds of one operation, when the call does this many at once."""
        label = f"{cost.label} in floating point" if cost.like else cost.label
        if (label, cost.flops) in self._scaled:
            return self._scaled[label, cost.flops]
        timed = self.timings.get(label, {})
        nearest = min(timed, key=lambda flops: abs(math.log(flops / cost.flops)), default=None)
        if nearest and (self.frozen or abs(math.log(nearest / cost.flops)) < _SAME_SHAPE):
            return self._scaled.setdefault((label, cost.flops), timed[nearest] * (cost.flops / nearest))
        if self.frozen:
            return self.estimated(cost)
        call = partial(np.matmul, np.ones(cost.like[:2]), np.ones(cost.like[1:])) if cost.like else prepare()
        seconds = cpu_seconds(call) / operations
        self.timings.setdefault(label, {})[cost.flops] = seconds
        return seconds
