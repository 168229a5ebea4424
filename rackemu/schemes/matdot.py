from collections.abc import Iterable
from fractions import Fraction
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field

from rackemu.arrays import Floats
from rackemu.cluster import Cluster
from rackemu.codes.decoder import ENTRY_BYTES
from rackemu.codes.matdot import MatDotCode, seldom_waits
from rackemu.errors import InputError
from rackemu.keys import Count
from rackemu.plan import Gather, Job, Plan
from rackemu.schemes.flat import SpreadScheme, fewest_left
from rackemu.schemes.inner import inner_moves_less
from rackemu.schemes.space import Bounds, Table, stride, threshold_stride
from rackemu.theory.decodable import kth
from rackemu.theory.formula import Formula, Times, kth_result

_MOST_PARTS, _MOST_TUNED_PARTS = 250, 50
"""Each result past the threshold is tested with a QR of that size."""
_RATES = (0.97, 0.85, 0.65)


class MatDot(SpreadScheme):
    """The MatDot code. It cuts the inner dimension, so each result is as large as the whole answer. The job
    is done when 2 `parts` - 1 results have arrived.
    """

    kind: Literal["matdot"] = "matdot"
    parts: Annotated[Count, Field(le=_MOST_PARTS)]
    """The number of parts that the inner dimension is cut into. Each task is 1 / `parts` of the job."""

    @property
    def threshold(self) -> int:
        return 2 * self.parts - 1

    def resolved(self, job: Job, cluster: Cluster) -> dict[str, Any]:
        if self.threshold > (n := self.available(cluster)):
            raise InputError(
                f"parts = {self.parts} needs {self.threshold} results, but there are {n} workers; "
                f"the most is parts = {(n + 1) // 2}"
            )
        return {}

    def build(self, plan: Plan) -> None:
        workers = self.placed(plan.cluster)
        code = MatDotCode(len(workers), self.parts)
        chunks = [
            plan.encode(block, self.parts, code.n, code.encode, axis=1)
            if self.parts > 1
            else plan.cut(block, 1)
            for block in (plan.a, plan.b)
        ]
        collector = partial(Gather, decoder=code.decoder, need=code.k)
        plan.collect(plan.multiply(workers, *chunks), (1, 1), collector, share=Fraction(1, self.parts))
        plan.code_bytes = 4.0 * ENTRY_BYTES * code.n * code.k
        plan.needs_arithmetic = not seldom_waits(code.n, self.parts)
        if plan.needs_arithmetic:
            plan.notes.append(
                f"some sets of {code.k} results decode too inaccurately, so it sometimes waits for more"
            )

    def decodable_s(self, plan: Plan, ends_s: Floats) -> Floats | None:
        return None if plan.needs_arithmetic else kth(ends_s, self.threshold)

    def survives(self, plan: Plan, racks: int) -> bool | None:
        if (left := fewest_left(plan, racks)) < self.threshold:
            return False
        return True if MatDotCode(plan.workers, self.parts).is_safe_with_any(left) else None

    def formula(self, plan: Plan, times: Times, seed: int) -> Formula:
        return kth_result(times, plan.workers, self.threshold)

    @classmethod
    def starts(cls, bounds: Bounds) -> Iterable[Table]:
        for rate in (rate * bounds.surviving_share for rate in _RATES):
            workers = min(bounds.workers, int(2 * _MOST_TUNED_PARTS / rate))
            parts = min(int(rate * workers + 1) // 2, bounds.job.depth)
            # If it moves no less, twice the work buys nothing.
            if parts > 1 and inner_moves_less(bounds.job, parts, workers):
                yield {"parts": parts, "workers": workers}

    def moves(self, bounds: Bounds, scale: float) -> Iterable[Table]:
        n = self.available(bounds.cluster)
        step = threshold_stride(n, self.threshold, scale)
        yield from ({"parts": self.parts + sign * stride(step, 0.5)} for sign in (-1, 1))
        yield from ({"workers": workers} for workers in (n - step, n + step))
        for more in (sign * stride(self.parts, scale / 2) for sign in (-1, 1)):
            yield {"parts": self.parts + more, "workers": n + 2 * more}

    @classmethod
    def tidied(cls, table: Table, bounds: Bounds) -> Table | None:
        most, parts = bounds.cluster.workers, table["parts"]
        if not 1 < parts <= _MOST_TUNED_PARTS:
            return None
        n = int(min(table.get("workers") or most, most, parts * bounds.most_work + 1e-9))
        return table | {"workers": None if n == most else n}
