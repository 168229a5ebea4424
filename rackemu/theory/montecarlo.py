"""Vectorised trials of the papers' models, in which nothing is shared and coding takes no time."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rackemu import limits
from rackemu.arrays import Floats, Ints
from rackemu.errors import InputError
from rackemu.theory.checks import Groups, require_code, require_count, require_hierarchy, require_rate
from rackemu.theory.decodable import kth, results_to_peel

Seed = int | np.random.Generator


class Peeled(NamedTuple):
    """For each trial, the number of results at which peeling first filled the grid, and the time."""

    needed: Ints
    times: Floats


def sample_kth(n: int, k: int, mu: float, trials: int, seed: Seed = 0) -> Floats:
    """Times of an (n, k) MDS code whose workers take Exp(mu); with k = n, of no code."""
    require_code(n, k)
    require_rate("mu", mu)
    _require_trials(trials)
    return _kth_exponential(_generator(seed), n, k, (trials,)) / mu


def sample_hierarchical(
    groups: Groups, k2: int, mu1: float, mu2: float, trials: int, seed: Seed = 0
) -> Floats:
    """Times T of the model whose mean is `expected_time`."""
    require_hierarchy(groups, k2, mu1, mu2)
    _require_trials(trials)
    rng, (n1, k1) = _generator(seed), np.array(groups, float).T
    times = np.empty(trials)
    for batch in _batches(trials, 2**16 // len(groups)):
        shape = (len(times[batch]), len(groups))
        arrivals = _kth_exponential(rng, n1, k1, shape) / mu1 + rng.standard_exponential(shape) / mu2
        times[batch] = kth(arrivals, k2)
    return times


def sample_product(n: Sequence[int], k: Sequence[int], mu: float, trials: int, seed: Seed = 0) -> Peeled:
    """Peels a product code with one n and one k for each axis, whose workers take Exp(mu)."""
    if np.ndim(n) != 1 or np.ndim(k) != 1:
        raise InputError(f"n = {n!r} and k = {k!r}, but each must be a list with one value for each axis")
    if len(n) != len(k) or not len(n):
        raise InputError(f"n and k need one value for each axis, but have {len(n)} and {len(k)}")
    for length, data in zip(n, k):
        require_code(length, data)
    require_rate("mu", mu)
    _require_trials(trials)
    rng, workers = _generator(seed), math.prod(map(int, n))
    if workers > limits.WORKERS:
        raise InputError(f"the grid has {workers:,} workers; the limit is {limits.WORKERS:,}")
    needed = np.empty(trials, np.int64)
    for batch in _batches(trials, 2**21 // workers):
        in_order = np.arange(1, workers + 1, dtype=np.min_scalar_type(workers))
        ranks = rng.permuted(np.tile(in_order, (len(needed[batch]), 1)), axis=1)
        needed[batch] = results_to_peel(ranks.T.copy(), n, k)
    # Who finishes in which place says nothing about when, so the time can be drawn afterwards.
    return Peeled(needed, _kth_exponential(rng, workers, needed, (trials,)) / mu)


def _kth_exponential(rng: np.random.Generator, n: ArrayLike, k: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """The k-th of n uniform numbers is a beta variable, so two gamma draws stand for all n workers."""
    before, after = np.asarray(k, float), np.subtract(n, k) + 1.0
    return np.log1p(rng.standard_gamma(before, shape) / rng.standard_gamma(after, shape))


def _batches(trials: int, size: int) -> Iterator[slice]:
    size = max(size, 1)
    return (slice(start, start + size) for start in range(0, trials, size))


def _generator(seed: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(
            f"seed = {seed!r}, but it must be a whole number, 0 or more, or a Generator"
        ) from None


def _require_trials(trials: int) -> None:
    require_count("trials", trials)
    if trials > limits.TRIALS:
        raise InputError(f"trials = {trials:,}; the limit is {limits.TRIALS:,}")
