"""Intervals that count only independent samples. A trial that did not complete is nan."""

import math

import numpy as np

from rackemu.arrays import Floats, Ints

Interval = tuple[float, float]
_BURSTS_PER_BATCH = 3
_RESAMPLES = 400


def batches(trials: int, rounds: int | None, burst: int) -> Ints:
    """Labels trials so that those with different labels are independent, or nearly so in a long burst."""
    numbers = np.arange(trials)
    return (numbers % rounds if rounds else numbers) // (_BURSTS_PER_BATCH * burst if burst > 1 else 1)


def mean_interval(samples: Floats, batch: Ints) -> Interval | None:
    """Student's 95% interval for the mean of the completed trials."""
    done = ~np.isnan(samples)
    if not done.any():
        return None
    mean = float(samples[done].mean())
    half = _half_width(samples[done] - mean, batch[done])
    return None if half is None else (max(mean - half, 0.0), mean + half)


def speedup(baseline: Floats, samples: Floats, batch: Ints) -> tuple[float, Interval | None] | None:
    """The ratio of means over the trials that both completed, with a paired 95% interval on its logarithm."""
    both = ~np.isnan(baseline + samples)
    if not both.any() or not (before := baseline[both].mean()) or not (after := samples[both].mean()):
        return None
    ratio = float(before / after)
    half = _half_width(baseline[both] / before - samples[both] / after, batch[both])
    return ratio, None if half is None else (ratio * math.exp(-half), ratio * math.exp(half))


def p99_speedup(baseline: Floats, samples: Floats, batch: Ints) -> tuple[float, Interval | None] | None:
    """As `speedup`, for the ratio of p99s. The interval is a bootstrap's, drawing one pair a batch."""
    both = np.flatnonzero(~np.isnan(baseline + samples))
    if not len(both):
        return None
    random, batches = np.random.default_rng(0), len(np.unique(batch[both]))

    def ratio(picks: Ints) -> float:
        before, after = percentile(baseline[picks], 0.99), percentile(samples[picks], 0.99)
        return before / after if before and after else math.nan

    if math.isnan(whole := ratio(both)):
        return None
    low, high = np.quantile([ratio(random.choice(both, batches)) for _ in range(_RESAMPLES)], [0.025, 0.975])
    return whole, (min(float(low), whole), max(float(high), whole)) if batches > 1 and low > 0 else None


def percentile(samples: Floats, share: float) -> float | None:
    """By nearest rank, but for the usual median. A failed trial is infinite, which is given as None."""
    ordered = np.sort(samples)  # nan sorts last
    value = (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
    if share != 0.5:
        value = ordered[math.ceil(round(share * len(ordered), 9)) - 1]
    return None if math.isnan(value) else float(value)


def percentile_interval(samples: Floats, share: float, independent: int) -> Interval | None:
    """A 95% interval between two order statistics, if there are enough independent samples for one."""
    reach = 1.96 * math.sqrt(share * (1 - share) / independent) + 0.5 / independent
    if share + reach > 1:
        return None
    low, high = percentile(samples, share - reach), percentile(samples, share + reach)
    return None if low is None or high is None else (low, high)


def statistic(samples: Floats, name: str) -> float | None:
    """The "mean" of the completed trials, or the "p99"."""
    if name == "p99":
        return percentile(samples, 0.99)
    return None if np.isnan(samples).all() else float(np.nanmean(samples))


def _half_width(deviations: Floats, batch: Ints) -> float | None:
    from scipy.special import stdtrit

    sums = np.bincount(batch, deviations)[np.bincount(batch) > 0]
    if len(sums) < 2:
        return None
    variance = float(sums @ sums) * len(sums) / (len(sums) - 1) / len(deviations) ** 2
    return float(stdtrit(len(sums) - 1, 0.975)) * math.sqrt(variance)
