"""The hierarchical paper's three bounds on E[T]. Each takes the arguments of `expected_time`."""

import math

import numpy as np

from rackemu import limits
from rackemu.errors import InputError
from rackemu.theory.checks import Groups, require_hierarchy
from rackemu.theory.order import expected_kth


def lower_bound(groups: Groups, k2: int, mu1: float, mu2: float) -> float:
    """Lemma 1: the hitting time of a chain in which u workers have finished and v racks have delivered.

    The i-th link opens once u is the sum of the i smallest k1, which extends the lemma to unequal racks.
    """
    from scipy.linalg.blas import dtbsv

    require_hierarchy(groups, k2, mu1, mu2)
    workers = sum(int(n1) for n1, _ in groups)
    opens_at = np.cumsum([0, *sorted(k1 for _, k1 in groups)])
    if math.isinf(mu1) or math.isinf(mu2):
        return expected_kth(workers, int(opens_at[k2]), mu1) + expected_kth(len(groups), k2, mu2)
    states = int((opens_at[-1] + 1 - opens_at[:k2]).sum())
    if states > limits.CHAIN_STATES:
        raise InputError(
            f"the lower bound's Markov chain would have {states:,} states; "
            f"the limit is {limits.CHAIN_STATES:,}"
        )
    if opens_at[-1] > limits.CHAIN_WORKERS:
        raise InputError(
            f"the racks' k1 add up to {opens_at[-1]:,}; the lower bound's limit is {limits.CHAIN_WORKERS:,}"
        )
    finished = np.arange(opens_at[-1] + 1)
    opened = np.searchsorted(opens_at, finished, side="right") - 1.0
    finishing = np.append(workers - finished[:-1], 0) * float(mu1)
    bands = np.empty((2, len(finished)), order="F")
    bands[0] = -np.roll(finishing, 1)
    remaining = np.zeros(len(finished))
    for delivered in reversed(range(k2)):
        # First-step analysis ties h(u, v) to h(u + 1, v) and h(u, v + 1): a bidiagonal system for each v.
        reachable = slice(opens_at[delivered], None)
        delivering = (opened[reachable] - delivered) * mu2
        bands[1, reachable] = finishing[reachable] + delivering
        remaining[reachable] = dtbsv(1, bands[:, reachable], 1 + delivering * remaining[reachable])
    return float(remaining[0])


def upper_bound(groups: Groups, k2: int, mu1: float, mu2: float) -> float:
    """Lemma 2: wait for every worker, then for k2 links."""
    require_hierarchy(groups, k2, mu1, mu2)
    workers = sum(int(n1) for n1, _ in groups)
    return expected_kth(workers, workers, mu1) + expected_kth(len(groups), k2, mu2)


def asymptotic_bound(groups: Groups, k2: int, mu1: float, mu2: float) -> float:
    """Theorem 2 without its o(1), so at a finite size it can lie below E[T].

    With unequal racks the one with the largest k1 / n1 counts. It is infinite where k1 = n1.
    """
    require_hierarchy(groups, k2, mu1, mu2)
    share = max(k1 / n1 for n1, k1 in groups)
    return math.inf if share == 1 else -math.log1p(-share) / mu1 + expected_kth(len(groups), k2, mu2)
