from collections.abc import Iterable
from functools import partial
from typing import Any, Literal

from rackemu.arrays import Floats
from rackemu.cluster import Cluster
from rackemu.plan import Gather, Goal, Job, Plan, Site
from rackemu.schemes.inner import add_tasks, collect_tasks, decoder_of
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
        return self.cut_within(job, cluster, self.available(cluster))

    def build(self, plan: Plan) -> None:
        split, tasks = self.chosen_split, self.shares
        workers = tiled(plan, spread(plan.cluster, tasks), split, self.parts)
        collect_tasks(plan, add_tasks(plan, workers, split, self.parts), split, tasks, _wait_for_all)

    def decodable_s(self, plan: Plan, ends_s: Floats) -> Floats:
        return kth(ends_s, plan.workers)

    def survives(self, plan: Plan, racks: int) -> bool:
        return False

    def formula(self, plan: Plan, times: Times, seed: int) -> Formula:
        return kth_result(times, plan.workers, plan.workers)

    @classmethod
    def starts(cls, bounds: Bounds) -> Iterable[Table]:
        return starting_cuts(bounds.job, bounds.workers)


def _wait_for_all(site: Site, goal: Goal) -> Gather:
    return Gather(site, goal, partial(decoder_of, goal, len(goal.results)))
