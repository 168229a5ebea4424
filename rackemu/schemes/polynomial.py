from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from rackemu.cluster import Cluster
from rackemu.cluster.keys import MEASURED
from rackemu.codes.chebyshev import ChebyshevCode, is_accurate
from rackemu.codes.decoder import ENTRY_BYTES, encoding_cost
from rackemu.codes.polynomial import PolynomialCode
from rackemu.plan import Gather, Job, Plan, Step
from rackemu.schemes.flat import ThresholdScheme
from rackemu.schemes.placement import best_split
from rackemu.schemes.space import Bounds, Table, thresholds
from rackemu.timeline import Phase


class Polynomial(ThresholdScheme):
    """The polynomial code. The job is done when any k results have arrived. It computes in floating point
    where that is accurate, and otherwise exactly, modulo primes.
    """

    kind: Literal["polynomial"] = "polynomial"
    cost: Literal["real", "ideal"] = "real"
    """`"real"` charges for the extra cost of exact arithmetic. `"ideal"` charges only what floating point
    would cost, as the papers do.
    """
    primes: Literal[4, 5] | None = None
    """Computes exactly, modulo this many primes (4 or 5). Default: floating point if it is accurate and
    otherwise 4, but 5 for your own matrices.
    """

    def resolved(self, job: Job, cluster: Cluster) -> dict[str, Any]:
        values = super().resolved(job, cluster)
        # The product of a user's own matrices may cancel, and so need every bit.
        if not self.primes and not job.has_own_data and is_accurate(self.available(cluster), values["split"]):
            return values
        return values | {"primes": self.primes or self.work_factor(job)}

    def build(self, plan: Plan) -> None:
        plan.notes += self.split_notes(plan.job)
        if self.primes:
            self._build_modular(plan, self.primes)
            return
        workers, split = self.placed(plan.cluster), self.chosen_split
        code = ChebyshevCode(len(workers), split)
        chunks = [
            plan.encode(block, parts, code.n, partial(code.encode, side)) if parts > 1 else plan.cut(block, 1)
            for side, (block, parts) in enumerate(zip((plan.a, plan.b), split))
        ]
        plan.gather(plan.multiply(workers, *chunks), split, code.decoder)
        plan.code_bytes = 3.0 * ENTRY_BYTES * code.n * code.k

    def _build_modular(self, plan: Plan, primes: int) -> None:
        workers, split, depth = self.placed(plan.cluster), self.chosen_split, plan.job.depth
        code = PolynomialCode(len(workers), split, primes, ideal=self.cost == "ideal")
        entry_bytes = ENTRY_BYTES * (1 if code.ideal else code.size_factor)
        chunks = []
        for side, operands in enumerate(([plan.a], [plan.a, plan.b])):
            count, parts = code.chunks(side), split[side]
            rows, _ = plan.chunk_shape(operands[-1], parts)
            cost = encoding_cost(
                f"evaluate {count} of {parts}x{rows}x{depth}", count, parts, parts, rows * depth
            )
            cost = code.charged(cost, like=(count, parts, rows * depth))
            nodes, inputs = np.full(count, plan.cluster.master), np.tile(operands, (count, 1))
            call = partial(code.encode, side)
            chunks.append(
                plan.add(Step(Phase.ENCODE, nodes, inputs, (rows, depth), cost, call, True, entry_bytes))
            )
        tasks = plan.tasks(workers, *chunks)
        cost = code.charged(tasks.cost, like=(tasks.shape[0], depth, tasks.shape[1]))
        results = plan.add(replace(tasks, cost=cost, call=code.multiply, entry_bytes=entry_bytes))
        collector = partial(
            Gather, decoder=code.decoder, patience=code.n
        )  # any other results decode the same
        plan.collect(results, split, collector, finish=code.rescale)
        # Encoding passes through float64 copies of an operand, and of one layer of its coded chunks.
        plan.scratch_bytes = ENTRY_BYTES * max(
            step.shape[0] * depth * (4 * parts + 3 * len(step.nodes))
            for step, parts in zip((plan.step_of(side[0])[0] for side in chunks), split)
        )
        plan.code_bytes = 3.0 * ENTRY_BYTES * len(workers) * max(*split, 500)
        plan.notes.append(self._price(code, plan))

    def extra_work(self, plan: Plan) -> float:
        return plan.redundancy * (self.primes if self.primes and self.cost == "real" else 1) - 1

    @classmethod
    def work_factor(cls, job: Job) -> int:
        """At most: the default number of primes."""
        return 5 if job.has_own_data else 4

    @classmethod
    def starts(cls, bounds: Bounds) -> Iterable[Table]:
        for k in thresholds(bounds.workers, (0.9 * bounds.surviving_share, 0.6 * bounds.surviving_share)):
            yield {"workers": bounds.workers, "split": best_split(bounds.job, k)}

    def _price(self, code: PolynomialCode, plan: Plan) -> str:
        price = (
            f"it computes exactly, modulo {len(code.primes)} primes, which takes {code.work_factor}x the "
            f"flops and {code.size_factor:g}x the bytes of floating point"
        )
        if code.ideal:
            return f'{price}. With cost = "ideal", that extra cost is not counted'
        if plan.job.arithmetic == "full" and MEASURED in plan.cluster.speeds:
            return f"{price}. The measured times also include the modular reductions"
        return price
