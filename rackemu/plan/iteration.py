"""An iterative job as rounds. Each round is one product with a vector that the rounds before it gave."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from rackemu.arrays import Floats
from rackemu.errors import InputError
from rackemu.plan.job import Job

_DENSE_SIDE = 100
"""Past this, a full SVD is too dear a way to the largest singular value."""
_DIVERGED = 1e100


class Form(Enum):
    """The products of one iteration."""

    POWER = auto()
    """A x."""
    TWO_PRODUCTS = auto()
    """A x, and then A^T times the residual."""
    GRADIENT = auto()
    """M^T M v, for M = [A, b] and v = [x, -1]. All but its last entry are the gradient."""

    @classmethod
    def of(cls, job: Job, sums_gradients: bool) -> "Form":
        if job.kind == "power":
            return cls.POWER
        return cls.GRADIENT if sums_gradients else cls.TWO_PRODUCTS

    def jobs(self, job: Job) -> list[Job]:
        """For a scheme to plan each round by, with its matrix already on the workers."""
        m, d = job.shapes[0]
        shapes = {Form.POWER: [(m, d)], Form.TWO_PRODUCTS: [(m, d), (d, m)], Form.GRADIENT: [(m, d + 1)]}
        work = job.work and job.work / (1 if self is Form.POWER else 2)  # of one pass over the matrix
        common = {"kind": "matvec", "preloaded": "a", "replicas": job.replicas, "arithmetic": job.arithmetic}
        return [
            Job.model_validate(common | {"a": shape}).model_copy(
                update={"work": work, "task_overhead": job.task_overhead}
            )
            for shape in shapes[self]
        ]

    def matrices(self, a: Floats, b: Floats) -> list[Floats]:
        if self is Form.GRADIENT:
            return [np.hstack([a, b.T])]
        return [a] if self is Form.POWER else [a, np.ascontiguousarray(a.T)]


def products_of(job: Job, sums_gradients: bool) -> list[Job]:
    """Those that a scheme has to plan."""
    return Form.of(job, sums_gradients).jobs(job) if job.iterations else [job]


class Vectors(NamedTuple):
    """Both are rows."""

    x: Floats
    vector: Floats
    """What the next round multiplies."""


class Rule(NamedTuple):
    """What the master does between rounds. Like joining blocks, it is free."""

    form: Form
    step: float
    unknowns: int

    @classmethod
    def of(cls, form: Form, job: Job, a: Floats) -> "Rule":
        return cls(form, 0.0 if form is Form.POWER else job.step or safe_step(a), job.depth)

    def first(self, b: Floats) -> Vectors:
        return self._at(b if self.form is Form.POWER else np.zeros((1, self.unknowns)))

    def after(self, product: int, x: Floats, answer: Floats, b: Floats) -> Vectors:
        """`answer` is a column, from the product at this place in the iteration."""
        if self.form is Form.POWER:
            return self._at(answer.T / (np.linalg.norm(answer) or 1.0))
        if self.form is Form.TWO_PRODUCTS and product == 0:
            return Vectors(x, answer.T - b)
        x = x - self.step * answer.T[:, : x.shape[1]]
        if not abs(x).max() < _DIVERGED:
            raise InputError(f"gradient descent diverges with job.step = {self.step:g}; lower it")
        return self._at(x)

    @np.errstate(all="ignore")  # a step that diverges is reported by `after`
    def by_numpy(self, iterations: int, a: Floats, b: Floats) -> Floats:
        """The last x, with no scheme."""
        x: Floats = self.first(b).x[0]
        for _ in range(iterations):
            if self.form is Form.POWER:
                x = a @ x
                x /= np.linalg.norm(x) or 1.0
            else:
                x = x - self.step * (a.T @ (a @ x - b[0]))
        return x

    def _at(self, x: Floats) -> Vectors:
        return Vectors(x, np.hstack([x, [[-1.0]]]) if self.form is Form.GRADIENT else x)


def safe_step(a: Floats) -> float:
    """The usual step, with which the residual falls in every iteration."""
    if min(a.shape) <= _DENSE_SIDE or not a.any():
        largest = np.linalg.norm(a, 2)
    else:
        from scipy.sparse.linalg import svds

        start = np.random.default_rng(0).standard_normal(min(a.shape))
        largest = svds(a, k=1, v0=start, return_singular_vectors=False)[0]
    return float(largest or 1.0) ** -2
