from collections.abc import Iterable
from fractions import Fraction
from functools import partial
from typing import Any, Literal

from rackemu.arrays import Floats
from rackemu.cluster import Cluster
from rackemu.codes.copies import CopiesDecoder
from rackemu.plan import Gather, Job, Plan
from rackemu.schemes.inner import task_inputs
from rackemu.schemes.placement import spread
from rackemu.schemes.plain import PlainScheme, starting_cuts
from rackemu.schemes.space import Bounds, Table
from rackemu.schemes.tiling import tiled
from rackemu.theory.decodable import kth
from rackemu.theory.formula import Formula, Times, kth_result


class Uncoded(PlainScheme):
    """One task for each worker, with no redundancy. The job is done when all of them have finished."""

    kind: Literal["uncoded"] = "uncoded"

    def resolved(self, job: Job, cluster: Cluster) -> dict[str, Any]:
        return {"split": self.split_within(job, self.available(cluster))}

    def build(self, plan: Plan) -> None:
        split, tasks = self.chosen_split, self.shares
        workers = tiled(plan, spread(plan.cluster, tasks), split, self.parts)
        results = plan.multiply(workers, *task_inputs(plan, split, self.parts))
        collector = partial(Gather, decoder=partial(CopiesDecoder, tasks, self.parts))
        plan.collect(results, split, collector, share=Fraction(1, tasks))

    def decodable_s(self, plan: Plan, ends_s: Floats) -> Floats:
        return kth(ends_s, plan.workers)

    def survives(self, plan: Plan, racks: int) -> bool:
        return False

    def formula(self, plan: Plan, times: Times, seed: int) -> Formula:
        return kth_result(times, plan.workers, plan.workers)

    @classmethod
    def starts(cls, bounds: Bounds) -> Iterable[Table]:
        return starting_cuts(bounds.job, bounds.workers)
