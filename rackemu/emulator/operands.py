"""The job's two matrices, each holding its vectors as rows, and numpy's own product of them."""

from functools import cached_property
from pathlib import Path

import numpy as np

from rackemu.arrays import Floats
from rackemu.codes.blocks import multiply, part_rows
from rackemu.errors import InputError
from rackemu.plan import Job, Plan
from rackemu.plan.job import open_matrix
from rackemu.timeline import Phase

_STAND_IN_ROWS, _STAND_IN_DEPTH = 2, 16
_MAGNITUDE = 1e70
"""The check squares products of two entries, which must neither overflow nor vanish."""


class Operands:
    def __init__(self, a: Floats, b: Floats) -> None:
        self.a, self.b = a, b

    @cached_property
    def product(self) -> Floats:
        return multiply(self.a, self.b)

    @cached_property
    def product_norm(self) -> float:
        return float(np.linalg.norm(self.product))


def full_operands(job: Job, seed: int) -> Operands:
    a, b = (
        _load(source, transpose) if isinstance(source, Path) else _seeded(seed, side, rows, job.depth)
        for side, (source, rows, transpose) in enumerate(
            [(job.a, job.rows, job.kind == "matmul"), (job.b, job.columns, True)]
        )
    )
    return Operands(a, b)


def stand_ins(plan: Plan, seed: int) -> Operands:
    """Small matrices that still give every task some data."""
    job, tasks = plan.job, [step.shape for step in plan.steps if step.phase is Phase.COMPUTE]
    a, b = (
        _seeded(
            seed,
            side,
            min(rows, _STAND_IN_ROWS * part_rows(rows, min(chunk))),
            min(job.depth, _STAND_IN_DEPTH),
        )
        for side, (rows, chunk) in enumerate(zip((job.rows, job.columns), zip(*tasks)))
    )
    return Operands(a, b)


def _seeded(seed: int, side: int, rows: int, depth: int) -> Floats:
    return np.random.default_rng([seed, side]).standard_normal((rows, depth))


def _load(path: Path, transpose: bool) -> Floats:
    stored = open_matrix(path)
    matrix = np.array(np.atleast_2d(stored.T if transpose else stored), np.float64, order="C")
    largest = max(matrix.max(), -matrix.min())
    if not np.isfinite(largest):
        raise InputError(f"{path} holds nan or infinite entries")
    if largest and not 1 / _MAGNITUDE <= largest <= _MAGNITUDE:
        raise InputError(f"{path}: its largest entry, {largest:.3g}, is not within 1e-70 to 1e70; rescale it")
    return matrix
