"""The kinds of `[[scheme]]` that run on a stage. Each makes the stage that would have run with it."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, StrictBool

from rackemu import limits
from rackemu.errors import InputError
from rackemu.keys import Count, Index, Positive, Seconds, Share
from rackemu.plan import Plan
from rackemu.schemes import Scheme
from rackemu.schemes.speculative.lateness import Rule
from rackemu.stages.stage import Away, Failure, Stage, picked
from rackemu.traces.straggler import STRAGGLER
from rackemu.units import TIME

Keys = dict[str, Any]
EAGER = Rule(0.5, 1.25, 0.1)
_MOST_PIECES, _MOST_WAVES = 200_000, 32
"""In all, for the search. With more waves than this, the last is too small a part to matter."""
_MANY_TASKS = 20_000
_PARITY_SHARES = (0.02, 0.05, 0.1, 0.2, 0.4)


class Remedy(Scheme):
    is_code: ClassVar[bool] = False
    escapes_only: ClassVar[bool] = False
    """Whether all it can do is to escape stragglers, so that their absence is the best it can reach."""

    def build(self, plan: Plan) -> None:
        raise InputError("a [stage] has no matrices to compute with; use it with run, sweep or tune")

    def applied(self, stage: Stage) -> Stage:
        raise NotImplementedError

    @classmethod
    def candidates(cls, stage: Stage) -> Iterator[Keys]:
        """The settings worth trying, the mildest first."""
        yield {}

    @classmethod
    def good_enough_s(cls, least_s: float, recorded_s: float) -> float:
        """The search takes the mildest setting within this time, given the best one's."""
        return 1.01 * least_s


class AsRecorded(Remedy):
    """The stage as it ran, with speculation if the log had it on."""

    kind: Literal["uncoded"] = "uncoded"

    def applied(self, stage: Stage) -> Stage:
        return stage


class Repartition(Remedy):
    """Even partitions: the number of tasks stays the same, and each gets an equal share of the work."""

    kind: Literal["repartition"] = "repartition"

    def applied(self, stage: Stage) -> Stage:
        return stage.without("skew")


class WarmExecutors(Remedy):
    """Executors that are already warm, so that the first task on each slot is no slower than later ones."""

    kind: Literal["warm_up"] = "warm_up"

    def applied(self, stage: Stage) -> Stage:
        return stage.without("warm_up")


class AvoidHosts(Remedy):
    """The slow hosts get no task."""

    kind: Literal["avoid_hosts"] = "avoid_hosts"
    replaced: StrictBool = False
    """Whether the same number of healthy hosts take the place of the slow ones."""

    @classmethod
    def candidates(cls, stage: Stage) -> Iterator[Keys]:
        yield {}
        if any(slot.host_factor > 1 for slot in stage.slots):
            yield {"replaced": True}

    @classmethod
    def good_enough_s(cls, least_s: float, recorded_s: float) -> float:
        """Spare hosts may not be at hand, so they must add a good part of the saving."""
        return least_s + (recorded_s - least_s) / 3

    def applied(self, stage: Stage) -> Stage:
        if self.replaced:
            return stage.without("slow_hosts")
        if len({slot.host_factor > 1 for slot in stage.slots}) == 1:
            return stage
        never = [Away(0.0, inf)]
        slots = [slot._replace(away=never) if slot.host_factor > 1 else slot for slot in stage.slots]
        return replace(stage, slots=slots)


class Speculation(Remedy):
    """Spark's speculation: a free slot on another host runs a copy of a late task."""

    kind: Literal["speculative"] = "speculative"
    quantile: Share = 0.75
    """`spark.speculation.quantile`"""
    multiplier: Positive = 1.5
    """`spark.speculation.multiplier`"""
    min_runtime: Seconds = 0.1
    """`spark.speculation.minTaskRuntime`"""

    escapes_only: ClassVar[bool] = True

    def applied(self, stage: Stage) -> Stage:
        return replace(stage, speculation=Rule(self.quantile, self.multiplier, self.min_runtime))

    @classmethod
    def candidates(cls, stage: Stage) -> Iterator[Keys]:
        yield {}
        yield rule_keys(EAGER)


class SmallerTasks(Remedy):
    """Smaller tasks: each task is cut into pieces, and every piece pays `job.task_overhead`.

    The extra work of a skewed task stays in one piece, as it would with a hot key.
    """

    kind: Literal["dynamic"] = "dynamic"
    pieces: Annotated[Count, Field(le=1000)] = 2
    """How many pieces each recorded task is cut into."""
    speculate: StrictBool = False
    """Whether to use speculation as well, with a quantile of 0.5 and a multiplier of 1.25."""

    def applied(self, stage: Stage) -> Stage:
        whole_s, pieces = stage.tasks.work_s, self.pieces
        if len(whole_s) * pieces > limits.TASKS:
            raise InputError(f"{len(whole_s) * pieces:,} tasks in all is past the limit of {limits.TASKS:,}")
        shared_s = np.minimum(whole_s, STRAGGLER * np.median(whole_s[stage.tasks.succeeds]))
        overhead_s = np.minimum(shared_s, stage.overhead_s)
        work_s = np.repeat(overhead_s + (shared_s - overhead_s) / pieces, pieces)
        work_s[::pieces] += whole_s - shared_s
        tasks = picked(stage.tasks, np.repeat(np.arange(len(whole_s)), pieces))
        failures = {
            task: [Failure(took_s / pieces, retry_after_s) for took_s, retry_after_s in failed]
            for task, failed in tasks.failures.items()
        }
        return replace(
            stage,
            tasks=replace(tasks, work_s=work_s, copy_noise_s=np.full(len(work_s), np.nan), failures=failures),
            noise_follows_slots=True,
            speculation=EAGER if self.speculate else stage.speculation,
        )

    @classmethod
    def candidates(cls, stage: Stage) -> Iterator[Keys]:
        for speculate in (False, True):
            yield from (
                {"pieces": pieces, "speculate": speculate}
                for pieces in (2, 4, 8, 16)
                if pieces <= most_pieces(stage)
            )


class Code(Remedy):
    """An MDS code over all the tasks: the stage is done once any `k` of them finish.

    Each parity task is as large as the largest data task.
    """

    kind: Literal["mds"] = "mds"
    k: Count | None = None
    """How many tasks hold data (default: all). The smallest become parities, and the rest grow."""
    spare: Index = 0
    """How many parity tasks to add to the recorded number of tasks."""

    is_code: ClassVar[bool] = True
    escapes_only: ClassVar[bool] = True

    def applied(self, stage: Stage) -> Stage:
        recorded, count = stage.tasks, stage.needed
        if (k := self.k or count) > count:
            raise InputError(f"k = {k}, but the stage has {count:,} tasks")
        if count + self.spare > limits.TASKS:
            raise InputError(f"spare = {self.spare:,} is past the limit of {limits.TASKS:,} tasks in all")
        smallest_first = np.lexsort((recorded.noise_s, recorded.work_s, ~recorded.succeeds))
        data = np.sort(smallest_first[count - k :])
        growth = recorded.work_s.sum() / (recorded.work_s[data].sum() or 1.0)
        parities = count - k + self.spare
        tasks = picked(recorded, np.append(data, np.full(parities, smallest_first[count - 1])))
        noise_s, copy_noise_s = tasks.noise_s * growth, tasks.copy_noise_s * growth
        noise_s[len(data) :] = copy_noise_s[len(data) :] = np.nan
        tasks.released_s[len(data) :] = 0.0
        failures = {task: failed for task, failed in tasks.failures.items() if task < len(data)}
        tasks = replace(
            tasks, work_s=tasks.work_s * growth, noise_s=noise_s, copy_noise_s=copy_noise_s, failures=failures
        )
        return replace(stage, tasks=tasks, parities=parities)

    @classmethod
    def candidates(cls, stage: Stage) -> Iterator[Keys]:
        wave = min(len(stage.slots), stage.needed)
        shares = _PARITY_SHARES[:: 2 if stage.needed > _MANY_TASKS else 1]
        for parities in dict.fromkeys(max(round(share * wave), 1) for share in shares):
            yield {"spare": parities}
            if parities < stage.needed <= _MOST_WAVES * wave:
                yield {"k": stage.needed - parities}


def most_pieces(stage: Stage) -> int:
    """For each task, in the search."""
    return min(max(min(_MOST_PIECES, _MOST_WAVES * len(stage.slots)) // len(stage.tasks.work_s), 2), 16)


def rule_keys(rule: Rule) -> Keys:
    return {
        "quantile": rule.quantile,
        "multiplier": rule.multiplier,
        "min_runtime": TIME.write(rule.min_runtime_s),
    }


REMEDIES: dict[str, type[Remedy]] = {
    "uncoded": AsRecorded,
    "repartition": Repartition,
    "warm_up": WarmExecutors,
    "avoid_hosts": AvoidHosts,
    "speculative": Speculation,
    "dynamic": SmallerTasks,
    "mds": Code,
}
"""The simplest first."""
