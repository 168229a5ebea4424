"""Intervals that count only independent samples. A trial that did not complete is nan."""

import math

import numpy as np

from rackemu.arrays import Floats, Ints

Interval = tuple[float, float]
BURSTS_PER_BATCH = 3
_RESAMPLES = 400
_MOST_LOG = 100.0


def batches(trials: int, rounds: int | None, burst: int) -> Ints:
    """Labels trials so that those with different labels are independent, or nearly so in a long burst."""
    numbers = np.arange(trials)
    return (numbers % rounds if rounds else numbers) // (BURSTS_PER_BATCH * burst if burst > 1 else 1)


def mean_interval(samples: Floats, batch: Ints, unseen: float = 0.0) -> Interval | None:
    """A 95% interval for the mean of the completed trials. A trial may be `unseen` above it."""
    done = ~np.isnan(samples)
    if not done.any():
        return None
    mean = float(samples[done].mean())
    reach = _reach(samples[done] - mean, batch[done], 0.0, unseen)
    return reach and (max(mean - reach[0], 0.0), mean + reach[1])


def speedup(
    baseline: Floats, samples: Floats, batch: Ints, unseen: Interval = (0.0, 0.0)
) -> tuple[float, Interval | None] | None:
    """The ratio of means over the trials that both completed, with a paired 95% interval on its logarithm."""
    both = ~np.isnan(baseline + samples)
    if not both.any() or not (before := baseline[both].mean()) or not (after := samples[both].mean()):
        return None
    ratio, gains = float(before / after), baseline[both] / before - samples[both] / after
    reach = _reach(gains, batch[both], unseen[1] / after, unseen[0] / before)
    return ratio, reach and (ratio * math.exp(-reach[0]), ratio * math.exp(min(reach[1], _MOST_LOG)))


def is_mostly_less(samples: Floats, others: Floats, batch: Ints) -> bool:
    """A sign test at 95%, which holds whatever the tail."""
    from scipy.special import bdtr

    signs = np.bincount(batch, np.sign(np.nan_to_num(others - samples)))
    wins, losses = int((signs > 0).sum()), int((signs < 0).sum())
    return bool(wins and bdtr(losses, wins + losses, 0.5) <= 0.025)


def has_variance(samples: Floats) -> bool:
    """Whether Hill's estimate of the tail index, from the slowest twentieth, is clearly above 2."""
    excess = np.sort(samples[~np.isnan(samples)] - np.nanmin(samples))
    count = len(excess) // 20
    if not count or not excess[-count - 1]:
        return False
    return bool(2 * np.log(excess[-count:] / excess[-count - 1]).mean() < 1 - 1 / math.sqrt(count))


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


def _reach(deviations: Floats, batch: Ints, unseen_below: float, unseen_above: float) -> Interval | None:
    """How far below and above a mean its interval goes.

    Student's interval misses what a rare trial adds. So each side counts one more batch, as far out as
    the furthest that was seen or as what is unseen; Agresti and Coull do the same for a rare event's chance.
    """
    sums = np.bincount(batch, deviations)[np.bincount(batch) > 0] / len(deviations)
    if (count := len(sums)) < 2:
        return None
    from scipy.special import stdtrit  # slow to load, so not for a single trial

    variance, student = float(sums @ sums) * count / (count - 1), float(stdtrit(count - 1, 0.975))
    extras = max(-sums.min(), unseen_below / count), max(sums.max(), unseen_above / count)
    below, above = (float(extra + student * math.sqrt(variance + extra**2)) for extra in extras)
    return below, above
