"""Freivalds' check of a decoded product: a solver's small residual says nothing about conditioning."""

import math

import numpy as np

from rackemu.arrays import Floats

PROBES = 8
ANSWER_LIMIT = 1e-10
"""A tenth of the promised 1e-9, because eight probes underestimate tenfold with probability about 1e-7."""
PART_LIMIT = 1e-11
"""For a part of the answer, whose error a further decode will amplify."""
_CACHED_ENTRIES = 2**15


class Probed:
    """All that a check needs of its right operand. It serves any number of left ones."""

    def __init__(self, right: Floats, gram: bool = False) -> None:
        """With `gram` the operand is `right.T @ right`, which is never formed."""
        rows = right.shape[1] if gram else len(right)
        probes = np.random.default_rng(0).standard_normal((rows, PROBES)) / np.sqrt(PROBES)
        # With so few columns, the columns themselves are cheaper probes, and exact.
        self.probes = np.eye(rows) if rows <= PROBES else probes
        self.projection = right.T @ (right @ self.probes if gram else self.probes)
        sized = self.projection.T if gram else right  # the probes also estimate its columns' sizes
        self.squares = np.einsum("ij,ij->j", sized, sized)


class Check:
    """Judges claims to equal `left @ right.T`."""

    def __init__(self, left: Floats, right: Floats | Probed) -> None:
        probed = right if isinstance(right, Probed) else Probed(right)
        self.shape = len(left), len(probed.probes)
        self._probes, self._expected = probed.probes, left @ probed.projection
        # The product is a sum of outer products, of these sizes. Where they all but cancel, a gap as small
        # as the rounding of that sum is no error: numpy's own product is no nearer the truth.
        terms = np.sqrt(np.einsum("ij,ij->j", left, left) * probed.squares)
        in_the_worst_order = np.finfo(float).eps * (4 + len(terms) ** 0.25) * terms.sum()
        self._rounding = float(max(1e-13 * np.linalg.norm(terms), in_the_worst_order))

    def passes(self, claimed: Floats, limit: float) -> bool:
        """Whether the estimated Frobenius error is within this share of the product's size."""
        if claimed.shape != self.shape:
            return False
        gap = np.linalg.norm(claimed @ self._probes - self._expected)
        return bool(gap <= max(limit * float(np.linalg.norm(self._expected)), self._rounding))

    def estimated_error(self, claimed: Floats) -> float:
        """Relative to the product's size, with no product to compare with."""
        gap, size = np.linalg.norm(claimed @ self._probes - self._expected), np.linalg.norm(self._expected)
        return float(gap / size) if size else float(gap > 0)

    def true_error(self, claimed: Floats, product: Floats, size: float) -> float:
        """Relative to the product's `size`, or to the least size at which rounding is within the limit."""
        step = max(1, _CACHED_ENTRIES // self.shape[1])  # the whole difference would be a third large matrix
        bands = (slice(row, row + step) for row in range(0, len(product), step))
        gap = math.hypot(*(np.linalg.norm(claimed[band] - product[band]) for band in bands))
        return gap and gap / max(size, self._rounding / ANSWER_LIMIT)
