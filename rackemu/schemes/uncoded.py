from collections.abc import Iterable
from functools import partial
from math import prod
from typing import Any, ClassVar, Literal

from rackemu.arrays import Floats
from rackemu.cluster import Cluster
from rackemu.codes.copies import CopiesDecoder
from rackemu.plan import Job, Plan
from rackemu.schemes.flat import FlatScheme
from rackemu.schemes.placement import best_split, chunk_pairs, spread
from rackemu.schemes.space import Bounds, Table
from rackemu.schemes.tiling import tiled
from rackemu.theory.decodable import kth
from rackemu.theory.formula import Formula, Times, kth_result


class Uncoded(FlatScheme):
    """One task for each worker. Done when all are in."""

    kind: Literal["uncoded"] = "uncoded"

    is_code: ClassVar[bool] = False

    def resolved(self, job: Job, cluster: Cluster) -> dict[str, Any]:
        return {"split": self.split_within(job, self.available(cluster))}

    def build(self, plan: Plan) -> None:
        split = self.chosen_split
        workers = tiled(plan, spread(plan.cluster, prod(split)), split)
        results = plan.multiply(workers, *chunk_pairs(plan, split))
        plan.gather(results, split, partial(CopiesDecoder, prod(split)))

    def decodable_s(self, plan: Plan, ends_s: Floats) -> Floats:
        return kth(ends_s, plan.workers)

    def survives(self, plan: Plan, racks: int) -> bool:
        return False

    def formula(self, plan: Plan, times: Times, seed: int) -> Formula:
        return kth_result(times, plan.workers, plan.workers)

    @classmethod
    def starts(cls, bounds: Bounds) -> Iterable[Table]:
        yield {"split": best_split(bounds.job, bounds.workers)}
