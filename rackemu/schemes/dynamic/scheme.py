from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from rackemu import limits
from rackemu.arrays import Ints
from rackemu.cluster import Cluster
from rackemu.errors import InputError
from rackemu.keys import Positive
from rackemu.plan import Job, Plan
from rackemu.plan.storage import Storage
from rackemu.schemes.dealing import Deal, TaskCount, task_choices, usual_tasks
from rackemu.schemes.dynamic.stealer import Stealer
from rackemu.schemes.plain import PlainScheme, starting_cuts
from rackemu.schemes.space import Bounds, Table

_GOLDEN = (5**0.5 - 1) / 2
"""Its multiples fall evenly on a circle, however many there are."""


class Dynamic(PlainScheme):
    """Work stealing, with no code. The job is cut into small tasks, and idle workers take them over from slow
    ones.
    """

    kind: Literal["dynamic"] = "dynamic"
    tasks: TaskCount | None = None
    """The average number of tasks for each worker. Default: up to 16, or fewer if tasks have a large
    overhead.
    """
    storage: Annotated[Positive, Field(ge=1)] | None = None
    """With preloaded data, hosts keep spare copies of chunks until they hold this many times the matrices.
    Use it to match a code's storage. Default: no spare copies.
    """

    adapts: ClassVar[bool] = True
    optional_keys: ClassVar[Sequence[Sequence[str]]] = [["split", "inner_parts"], ["rounds"], ["tasks"]]

    def resolved(self, job: Job, cluster: Cluster) -> dict[str, Any]:
        if self.storage and job.preloaded == "none":
            raise InputError(
                'storage is for spare copies of preloaded data; set job.preloaded = "a" or "all"'
            )
        cut = self.cut_within(job, cluster, self.available(cluster))
        usual = usual_tasks(job, cluster, cut["split"], parts=self.parts, gradients=cut.get("rounds") == 1)
        return cut | {"tasks": self.tasks or usual}

    def build(self, plan: Plan) -> None:
        deal = Deal.of(plan, self.chosen_split, self.parts, self.tasks or 1, by_speed=True)
        if self.storage:
            plan.spare_copies = _spare_copies(deal, self.storage)
        deal.collect(partial(Stealer, deal=deal))

    def survives(self, plan: Plan, racks: int) -> bool:
        return True

    def extra_work(self, plan: Plan) -> float:
        """About one task of each worker is raced."""
        return 1 / (self.tasks or 1)

    @classmethod
    def choices(cls, bounds: Bounds) -> Mapping[str, Sequence[Any]]:
        return {"tasks": task_choices(bounds)}

    @classmethod
    def starts(cls, bounds: Bounds) -> Iterable[Table]:
        cuts = starting_cuts(bounds.job, bounds.workers)
        return [cut | {"tasks": tasks} for cut in cuts for tasks in (None, 1, 4)]

    def at_storage(self, job: Job, storage: float) -> Table | None:
        return None if job.preloaded == "none" else {"storage": round(storage, 3)}


def _spare_copies(deal: Deal, storage: float) -> tuple[Ints, Ints]:
    """Of A's chunks, those that a worker reaches last come first, as a thief takes them first.

    Each goes to a worker that has the same chunks of B, and one worker's are scattered over many. With the
    inner dimension cut, there may be no such worker: it goes to any, with B's chunk if that is preloaded.
    """
    held, (left, right) = Storage(deal.plan), deal.input_blocks.T
    copied = [left, right] if deal.parts > 1 and held.preloaded[right[0]] else [left]
    chunk_bytes = sum(deal.chunk_bytes(chunks[0]) for chunks in copied)
    if deal.parts > 1:
        right = np.zeros_like(right)
    count = int((storage * held.matrix_bytes() - held.held_bytes()) / chunk_bytes + 1e-6)
    # One task for each pair of a worker and a chunk, from each worker's last chunk back to its first.
    nodes = deal.plan.cluster.nodes
    tasks = np.unique((left.max() - left) + deal.workers * (left.max() + 1), return_index=True)[1]
    owners = deal.workers[tasks]
    from_end = np.arange(len(tasks)) - np.searchsorted(owners, owners)
    order = np.argsort(from_end, kind="stable")
    # The workers that read each chunk of B.
    columns, mates = np.divmod(np.unique(right * nodes + deal.workers), nodes)
    first, size = np.searchsorted(columns, right[tasks]), np.bincount(columns)[right[tasks]]
    place = np.searchsorted(columns * nodes + mates, right[tasks] * nodes + owners) - first
    count = min(max(count, 0), len(tasks) * int(size.max() - 1))
    if count > limits.TRANSFERS:
        raise InputError(f"storage = {storage:g} takes more than the limit of {limits.TRANSFERS:,} copies")
    lap, at = np.divmod(np.arange(count), len(tasks))
    at = order[at]
    others = np.maximum(size[at] - 1, 1)
    step = 1 + (((from_end[at] + 1) * _GOLDEN % 1 * others).astype(np.int64) + lap) % others
    keepers = mates[first[at] + (place[at] + step) % size[at]]
    return np.concatenate([chunks[tasks[at]] for chunks in copied]), np.tile(keepers, len(copied))
