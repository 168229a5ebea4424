"""The job's two matrices, each holding its vectors as rows, and numpy's own product of them."""

from functools import cached_property
from pathlib import Path

import numpy as np

from rackemu.arrays import Floats
from rackemu.codes.blocks import multiply, part_rows
from rackemu.errors import InputError
from rackemu.in_memory import InMemory
from rackemu.plan import Job, Plan
from rackemu.plan.goal import Gram
from rackemu.plan.iteration import Form, Rule
from rackemu.plan.job import open_matrix
from rackemu.timeline import Phase

_STAND_IN_ROWS, _STAND_IN_DEPTH = 2, 16
_MAGNITUDE = 1e70
"""The check squares products of two entries, which must neither overflow nor vanish."""


class Operands:
    def __init__(self, a: Floats, b: Floats) -> None:
        self.a, self.b = a, b
        self._iterated: dict[Form, tuple[Rule, Floats]] = {}

    def iterated(self, form: Form, job: Job) -> tuple[Rule, Floats]:
        """For an iterative job: its rule, and where numpy's own iteration ends."""
        if form not in self._iterated:
            rule = Rule.of(form, job, self.a)
            self._iterated[form] = rule, rule.by_numpy(job.iterations or 1, self.a, self.b)
        return self._iterated[form]

    @cached_property
    def product(self) -> Floats:
        return multiply(self.a, self.b)

    @cached_property
    def product_norm(self) -> float:
        return float(np.linalg.norm(self.product))


def full_operands(job: Job, seed: int) -> Operands:
    a, b = (
        _load("ab"[side], source, transpose)
        if isinstance(source, Path | InMemory)
        else _seeded(seed, side, rows, job.shapes[1][0] if side else job.depth)
        for side, (source, rows, transpose) in enumerate(
            [(job.a, job.rows, job.kind == "matmul"), (job.b, job.columns, True)]
        )
    )
    return Operands(a, b)


def stand_ins(plan: Plan, seed: int) -> Operands:
    """Small matrices that still give every task some data."""
    job, tasks = plan.job, [step.shape for step in plan.steps if step.phase is Phase.COMPUTE]
    if isinstance(plan.answer.check, Gram):  # its results do not show how the rows are cut
        cuts = (step for step in plan.steps[2:] if step.is_cut and step.inputs[0, 0] == plan.a)
        tasks = [(step.shape[0], 1) for step in cuts] or [(job.rows, 1)]
    narrowest = min((step.shape[1] for step in plan.steps if step.axis), default=job.depth)
    depth = min(job.depth, _STAND_IN_DEPTH * part_rows(job.depth, narrowest))
    a, b = (
        _seeded(seed, side, min(rows, _STAND_IN_ROWS * part_rows(rows, min(chunk))), depth)
        for side, (rows, chunk) in enumerate(zip((job.rows, job.columns), zip(*tasks)))
    )
    return Operands(a, b)


def _seeded(seed: int, side: int, rows: int, depth: int) -> Floats:
    return np.random.default_rng([seed, side]).standard_normal((rows, depth))


def _load(key: str, source: Path | InMemory, transpose: bool) -> Floats:
    """A file is read whole. An array is used in place if it already has its vectors as float64 rows."""
    if isinstance(source, Path):
        name, stored = str(source), open_matrix(source)
    else:
        name, stored = f"job.{key}", source.array
    rows = np.atleast_2d(stored.T if transpose else stored)
    matrix = rows.astype(np.float64, order="C", subok=False, copy=isinstance(source, Path))
    largest = max(matrix.max(), -matrix.min())
    if not np.isfinite(largest):
        raise InputError(f"{name} holds nan or infinite entries")
    if largest and not 1 / _MAGNITUDE <= largest <= _MAGNITUDE:
        raise InputError(f"{name}: its largest entry, {largest:.3g}, is not within 1e-70 to 1e70; rescale it")
    return matrix
