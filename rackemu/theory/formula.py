"""A scheme's mean time in the papers' model, where every time is a constant plus an exponential."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from rackemu.errors import InputError
from rackemu.theory.bounds import asymptotic_bound, lower_bound, upper_bound
from rackemu.theory.costs import task_time
from rackemu.theory.latency import expected_time
from rackemu.theory.montecarlo import sample_product
from rackemu.theory.order import expected_kth
from rackemu.theory.threshold import k_prime, k_prime_finite

_PEELED_CELLS = 5_000_000
_MOST_PEELS = 20_000


class Shifted(NamedTuple):
    """A constant plus an exponential."""

    least: float
    mean: float

    @property
    def rate(self) -> float:
        return 1 / (self.mean - self.least) if self.mean > self.least else math.inf


class Times(NamedTuple):
    worker_s: Shifted
    link_s: Shifted | None
    """None for a flat scheme, whose workers' times include it."""


@dataclass(frozen=True)
class Formula:
    method: str
    total_s: float
    results_needed: float
    others: dict[str, float] = field(default_factory=dict)
    """The papers' own bounds and estimates, where they are defined."""


def kth_result(times: Times, n: int, k: int, copies: int = 1) -> Formula:
    # The first of a task's copies is one worker that many times faster.
    wait_s = expected_kth(n, k, times.worker_s.rate * copies)
    return Formula("order statistic", times.worker_s.least + wait_s, k)


def two_levels(times: Times, groups: list[tuple[int, int]], k2: int) -> Formula:
    worker_s, link_s = times
    assert link_s
    model, shift_s = (groups, k2, worker_s.rate, link_s.rate), worker_s.least + link_s.least
    bounds = {
        "lower_bound_s": lower_bound,
        "lemma2_s": upper_bound,
        "theorem2_s": asymptotic_bound,
    }
    others = {}
    for name, bound in bounds.items():
        with suppress(InputError):  # a chain past its limit
            if math.isfinite(bound_s := bound(*model)):
                others[name] = shift_s + bound_s
    return Formula("exact E[T]", shift_s + expected_time(*model), k2, others)


def peeling(times: Times, n: Sequence[int], k: Sequence[int], seed: int) -> Formula:
    worker_s = times.worker_s
    trials = min(_PEELED_CELLS // math.prod(n), _MOST_PEELS)
    needed, waits_s = sample_product(n, k, worker_s.rate, trials, seed)
    others = {}
    if len(n) > 1 and len(set(zip(n, k))) == 1:
        code = n[0], k[0], len(n)
        estimate = k_prime(*code)
        others = {
            "k_prime": estimate,
            "k_prime_s": worker_s.least + task_time(math.prod(n), 1, estimate, 0, worker_s.rate),
        }
        if (finite := k_prime_finite(*code)) >= math.prod(k):  # below K, lines are too short for it
            others["k_prime_finite"] = finite
    return Formula("sampled peeling", worker_s.least + float(waits_s.mean()), float(needed.mean()), others)
