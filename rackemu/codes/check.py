"""Freivalds' check of a decoded product: a solver's small residual says nothing about conditioning."""

import math

import numpy as np

from rackemu.arrays import Floats

PROBES = 8
PROMISED_ERROR = 1e-9
ANSWER_LIMIT = 1e-10
"""A tenth of what is promised, because eight probes underestimate tenfold with probability about 1e-7."""
PART_LIMIT = 1e-11
"""For a part of the answer, whose error a further decode will amplify."""
_CACHED_ENTRIES = 2**15


class Probed:
    """All that a check needs of one operand. It serves any number of products with that operand."""

    def __init__(self, operand: Floats, gram: bool = False) -> None:
        """With `gram` it stands for `operand.T @ operand`, which is never formed."""
        rows = operand.shape[1] if gram else len(operand)
        probes = np.random.default_rng(0).standard_normal((rows, PROBES)) / np.sqrt(PROBES)
        # With so few columns, the columns themselves are cheaper probes, and exact.
        self.probes = np.eye(rows) if rows <= PROBES else probes
        self.projection = operand.T @ (operand @ self.probes if gram else self.probes)
        sized = self.projection.T if gram else operand  # the probes also estimate its columns' sizes
        self.squares = np.einsum("ij,ij->j", sized, sized)


class Check:
    """Judges claims to equal `left @ right.T`. One of the two may come `Probed`; by default, the right is."""

    def __init__(self, left: Floats | Probed, right: Floats) -> None:
        self._is_left_probed = isinstance(left, Probed)
        probed, other = (left, right) if isinstance(left, Probed) else (Probed(right), left)
        self.shape = len(left.probes if isinstance(left, Probed) else left), len(right)
        self._probes, self._expected = probed.probes, other @ probed.projection
        self._size = float(np.linalg.norm(self._expected))
        # The product is a sum of outer products, of these sizes. Where they all but cancel, a gap as small
        # as the rounding of that sum is no fault of a code: numpy's own product is no nearer the truth.
        terms = np.sqrt(np.einsum("ij,ij->j", other, other) * probed.squares)
        in_the_worst_order = np.finfo(float).eps * (4 + len(terms) ** 0.25) * terms.sum()
        self._rounding = float(max(1e-13 * np.linalg.norm(terms), in_the_worst_order))

    def passes(self, claimed: Floats, limit: float) -> bool:
        """Whether the estimated Frobenius error is within this share of the product's size."""
        return claimed.shape == self.shape and self._gap(claimed) <= max(limit * self._size, self._rounding)

    def estimated_error(self, claimed: Floats) -> float:
        """With no product to compare with."""
        return relative(self._gap(claimed), self._size)

    def _gap(self, claimed: Floats) -> float:
        facing = claimed.T if self._is_left_probed else claimed
        return float(np.linalg.norm(facing @ self._probes - self._expected))


def true_error(claimed: Floats, product: Floats, size: float) -> float:
    """Relative to the product's Frobenius norm, which is `size`."""
    step = max(1, _CACHED_ENTRIES // product.shape[1])  # the whole difference would be a third large matrix
    bands = (slice(row, row + step) for row in range(0, len(product), step))
    return relative(math.hypot(*(np.linalg.norm(claimed[band] - product[band]) for band in bands)), size)


def relative(gap: float, size: float) -> float:
    """Beside a product of zeros, any gap is the whole of the answer."""
    return gap / size if size else float(gap > 0)
