from collections.abc import Iterable
from fractions import Fraction
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np

from rackemu.cluster import Cluster
from rackemu.codes.gradient import CyclicCode
from rackemu.errors import InputError
from rackemu.keys import Index
from rackemu.plan import CopiesDecoder, Gather, Job, Plan
from rackemu.schemes.flat import SpreadScheme, fewest_left
from rackemu.schemes.space import Bounds, Table, stride

_MOST_CYCLIC_WORKERS = 500
"""Each decode solves a system of this size."""
_ACCURATE_CYCLIC_WORKERS = 50


class Gradient(SpreadScheme):
    """Gradient coding, for `least_squares` jobs only. Each worker returns the gradient of its own rows, so an
    iteration takes one round of tasks and not two.
    """

    kind: Literal["gradient"] = "gradient"
    tolerate: Index = 1
    """How many stragglers an iteration can do without. Each worker then does `tolerate` + 1 times the work. 0
    is plain data-parallel gradient descent.
    """
    code: Literal["fractional", "cyclic"] = "fractional"
    """`"fractional"`: the workers of a group hold the same rows, and one reply from each group is needed.
    `"cyclic"`: any N - `tolerate` replies are enough.
    """

    sums_gradients: ClassVar[bool] = True

    def resolved(self, job: Job, cluster: Cluster) -> dict[str, Any]:
        if job.kind != "least_squares":
            raise InputError(f'gradient coding needs job.kind = "least_squares", not "{job.kind}"')
        if self.tolerate >= (n := self.available(cluster)):
            raise InputError(f"tolerate = {self.tolerate}, but there are only {n} workers")
        if self.code == "cyclic" and n > _MOST_CYCLIC_WORKERS:
            raise InputError(f'code = "cyclic" takes up to {_MOST_CYCLIC_WORKERS} workers; use "fractional"')
        return {}

    def build(self, plan: Plan) -> None:
        workers = self.placed(plan.cluster)
        if self.code == "cyclic" and self.tolerate:
            code, parts = CyclicCode(len(workers), self.tolerate), plan.cut(plan.a, len(workers))
            results = [
                plan.gradients(workers[[at]], parts[code.parts[[at]]], plan.b, code.weights[at].tolist())
                for at in range(code.n)
            ]
            share, collector = (
                Fraction(self.tolerate + 1, code.n),
                partial(Gather, decoder=code.decoder, need=code.k),
            )
            plan.needs_arithmetic = code.n > _ACCURATE_CYCLIC_WORKERS
        else:
            # A group's workers stand far apart, in different racks if there are enough. Some have one extra.
            groups = len(workers) // (self.tolerate + 1)
            parts = plan.cut(plan.a, groups)
            results = [plan.gradients(workers, parts[np.arange(len(workers)) % groups, None], plan.b)]
            share, collector = (
                Fraction(1, groups),
                partial(Gather, decoder=partial(CopiesDecoder, groups, groups)),
            )
        plan.collect(np.concatenate(results), (1, 1), collector, share=share, gram=True)

    def survives(self, plan: Plan, racks: int) -> bool:
        homes = plan.cluster.rack_of[plan.nodes_of(plan.answer.results)]
        if self.code == "cyclic":
            return fewest_left(plan, racks) >= len(homes) - self.tolerate
        groups = len(homes) // (self.tolerate + 1)
        return all(len(set(homes[group::groups])) > racks for group in range(groups))

    @classmethod
    def starts(cls, bounds: Bounds) -> Iterable[Table]:
        for tolerate in dict.fromkeys((0, 1, 2, 4, bounds.lost_racks)):
            yield {"tolerate": tolerate, "workers": bounds.workers}

    def moves(self, bounds: Bounds, scale: float) -> Iterable[Table]:
        """The cyclic code is left out: at the same work, it waits for more replies."""
        n = self.available(bounds.cluster)
        yield from ({"tolerate": self.tolerate + sign * stride(self.tolerate, scale)} for sign in (-1, 1))
        yield from ({"workers": n + sign * stride(n, scale)} for sign in (-1, 1))

    @classmethod
    def tidied(cls, table: Table, bounds: Bounds) -> Table | None:
        return table | {"workers": None} if table.get("workers") == bounds.cluster.workers else table

    def search_family(self) -> tuple[str, bool]:
        """With no redundancy it is the rival that the codes must beat."""
        return self.kind, bool(self.tolerate)
