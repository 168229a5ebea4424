"""What the schemes without a code share."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Annotated, ClassVar

from pydantic import Field

from rackemu.cluster import Cluster
from rackemu.errors import InputError
from rackemu.keys import Count
from rackemu.plan import Job
from rackemu.schemes.flat import FlatScheme
from rackemu.schemes.inner import best_inner_parts
from rackemu.schemes.placement import best_split, receiving_s, share_s
from rackemu.schemes.space import Bounds, Split, Table, stride

_WAIT_SHARE = 0.25
"""Of a worker's time, roughly what a second round adds in waiting for the last task."""


class PlainScheme(FlatScheme):
    inner_parts: Count | None = None
    """Also cuts the inner dimension, which the product sums over, into this many parts. The master adds up
    the partial products. Default: 1.
    """
    rounds: Annotated[Count, Field(le=2)] | None = None
    """For `least_squares`: the rounds of tasks in an iteration. With 1, each task returns the gradient of its
    rows. With 2, the replies are smaller. Default: 1, unless those gradients would clog the master's link.
    """

    is_code: ClassVar[bool] = False
    optional_keys: ClassVar[Sequence[Sequence[str]]] = [["split", "inner_parts"], ["rounds"]]

    @property
    def parts(self) -> int:
        return self.inner_parts or 1

    @property
    def shares(self) -> int:
        """The pieces that `split` and `inner_parts` cut the job into, each of which is one worker's."""
        return math.prod(self.chosen_split) * self.parts

    @property
    def sums_gradients(self) -> bool:  # type: ignore[override]
        return self.rounds == 1

    def cut_within(self, job: Job, cluster: Cluster, tasks: int) -> Table:
        """The defaults that say how the job is cut."""
        cut: Table = {"split": self.split_within(job, tasks)}
        if job.kind != "least_squares":
            if self.rounds:
                raise InputError(f'rounds is for job.kind = "least_squares", not "{job.kind}"')
            return cut
        if self.rounds == 1 and self.parts > 1:
            raise InputError("a gradient needs whole rows of A, so inner_parts needs rounds = 2")
        is_one = self.parts == 1 and _one_round_pays(job, cluster, math.prod(cut["split"]))
        return cut | {"rounds": self.rounds or (1 if is_one else 2)}

    def split_within(self, job: Job, tasks: int) -> Split:
        if self.parts > 1 and (asked := self.parts * math.prod(self.split or ())) > tasks:
            beside = f" with split = {list(self.split)}" if self.split else ""
            raise InputError(
                f"inner_parts = {self.parts}{beside} makes {asked} tasks, "
                f"but there are only enough workers for {tasks}"
            )
        return super().split_within(job, tasks // self.parts)

    @classmethod
    def baseline(cls, bounds: Bounds) -> Table:
        return {"inner_parts": best_inner_parts(bounds.job, bounds.workers)}

    def moves(self, bounds: Bounds, scale: float) -> Iterable[Table]:
        if self.rounds and self.parts == 1:
            yield {"rounds": 3 - self.rounds}
        if self.parts > 1:
            step = stride(self.parts, scale / 2)
            for parts in (self.parts - step, self.parts + step):
                yield {"split": self.split, "inner_parts": parts}
            for parts in (self.parts // 2, min(2 * self.parts, self.shares)):
                yield {"split": best_split(bounds.job, self.shares // parts), "inner_parts": parts}
        yield from super().moves(bounds, scale)

    @classmethod
    def tidied(cls, table: Table, bounds: Bounds) -> Table | None:
        return table | {"inner_parts": None} if table.get("inner_parts") == 1 else table

    def search_family(self) -> Hashable:
        return self.kind, self.parts > 1


def _one_round_pays(job: Job, cluster: Cluster, tasks: int) -> bool:
    """Whether a gradient from each task costs less than a second round, with its vectors and its wait."""
    relayed = cluster.racks + max(cluster.rack_hosts)  # the residual's copies, one after the other
    entries = job.rows * (1 + relayed) + job.depth
    if job.preloaded == "none":  # A^T must be sent as well
        entries += job.rows * job.depth // (job.iterations or 1)
    waiting_s = job.task_overhead + _WAIT_SHARE * share_s(job, cluster, tasks)
    return receiving_s(tasks * job.depth, cluster) <= receiving_s(entries, cluster) + waiting_s


def starting_cuts(job: Job, tasks: int) -> list[Table]:
    """By rows and columns; and along the inner dimension, where that moves fewer bytes."""
    cuts: list[Table] = [{"split": best_split(job, tasks), "inner_parts": None}]
    if parts := best_inner_parts(job, tasks):
        cuts.append({"split": best_split(job, tasks // parts), "inner_parts": parts})
    return cuts
