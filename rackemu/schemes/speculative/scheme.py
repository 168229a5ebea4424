from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Literal

from rackemu.cluster import Cluster
from rackemu.keys import Positive, Seconds, Share
from rackemu.plan import Job, Plan
from rackemu.schemes.dealing import Deal, TaskCount
from rackemu.schemes.plain import PlainScheme, starting_cuts
from rackemu.schemes.space import Bounds, Table
from rackemu.schemes.speculative.lateness import Rule
from rackemu.schemes.speculative.task_set import TaskSet


class Speculative(PlainScheme):
    """Spark's speculative execution, with no code. Slow or lost tasks are started again on other workers. The
    defaults are Spark 3's.
    """

    kind: Literal["speculative"] = "speculative"
    tasks: TaskCount = 1
    """The number of tasks for each worker, and so the number of waves."""
    quantile: Share = 0.75
    """The share of tasks that must have finished before any is copied (`spark.speculation.quantile`)."""
    multiplier: Positive = 1.5
    """A task is copied once it has run this many times as long as the median task
    (`spark.speculation.multiplier`).
    """
    min_runtime: Seconds = 0.1
    """No task is copied before it has run this long (`spark.speculation.minTaskRuntime`)."""
    locality_wait: Seconds = 3.0
    """How long a task waits for a host that holds its preloaded inputs, and then again for that host's rack
    (`spark.locality.wait`).
    """
    detect_after: Seconds = 120.0
    """How long the scheduler waits before it gives up on a worker that is dead, paused or cut off
    (`spark.network.timeout`).
    """

    adapts: ClassVar[bool] = True
    given_keys: ClassVar[Sequence[str]] = ["detect_after"]
    optional_keys: ClassVar[Sequence[Sequence[str]]] = [
        ["split", "inner_parts"],
        ["rounds"],
        ["tasks"],
        ["quantile", "multiplier"],
        ["min_runtime", "locality_wait"],
    ]

    def resolved(self, job: Job, cluster: Cluster) -> dict[str, Any]:
        return self.cut_within(job, cluster, self.available(cluster))

    def build(self, plan: Plan) -> None:
        deal = Deal.of(plan, self.chosen_split, self.parts, self.tasks, by_speed=False)
        wait_s = 0.0 if plan.job.preloaded == "none" else self.locality_wait
        rule = Rule(self.quantile, self.multiplier, self.min_runtime)
        deal.collect(
            partial(TaskSet, deal=deal, rule=rule, locality_wait_s=wait_s, detect_after_s=self.detect_after)
        )

    def survives(self, plan: Plan, racks: int) -> bool:
        return True

    def extra_work(self, plan: Plan) -> float:
        """The tasks that it may copy."""
        return 1 - self.quantile

    @classmethod
    def choices(cls, bounds: Bounds) -> Mapping[str, Sequence[Any]]:
        return {
            "quantile": (0.1, 0.25, 0.5, 0.65, 0.75, 0.85, 0.9, 0.95, 0.99, 1.0),
            "multiplier": (1.0, 1.1, 1.25, 1.5, 2.0, 3.0, 5.0),
            "tasks": (1, 2, 4, 8),
            "min_runtime": ("0 s", "100 ms"),
            "locality_wait": ("0 s", "3 s"),
        }

    @classmethod
    def starts(cls, bounds: Bounds) -> Iterable[Table]:
        for cut in starting_cuts(bounds.job, bounds.workers):
            for quantile, multiplier in ((0.75, 1.5), (0.5, 1.25), (0.9, 1.1), (1.0, 1.5)):
                yield cut | {"min_runtime": "0 s", "quantile": quantile, "multiplier": multiplier}
