from collections import OrderedDict, deque
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from math import prod
from typing import Any, ClassVar, Literal

import numpy as np

from rackemu.arrays import Ints
from rackemu.cluster import Cluster
from rackemu.codes.copies import CopiesDecoder
from rackemu.keys import Positive, Seconds, Share
from rackemu.plan import Gather, Goal, Job, Plan, Site, Status
from rackemu.schemes.flat import FlatScheme
from rackemu.schemes.placement import best_split, chunk_pairs, spread
from rackemu.schemes.space import Bounds, Table
from rackemu.schemes.tiling import tiled

_MOST_ATTEMPTS = 4  # spark.task.maxFailures


class Speculative(FlatScheme):
    """As uncoded, with slow or lost tasks started again on idle workers. The defaults are Spark 3's."""

    kind: Literal["speculative"] = "speculative"
    quantile: Share = 0.75
    """The share of tasks that must be in before any is copied (`spark.speculation.quantile`)."""
    multiplier: Positive = 1.5
    """A task is copied once it has run this many times the median (`spark.speculation.multiplier`)."""
    detect_after: Seconds = 120.0
    """How long a loss takes to be noticed (`spark.network.timeout`)."""

    is_code: ClassVar[bool] = False
    adapts: ClassVar[bool] = True
    given_keys: ClassVar[Sequence[str]] = ["detect_after"]
    optional_keys: ClassVar[Sequence[Sequence[str]]] = [["split"], ["quantile", "multiplier"]]

    def resolved(self, job: Job, cluster: Cluster) -> dict[str, Any]:
        return {"split": self.split_within(job, self.available(cluster))}

    def build(self, plan: Plan) -> None:
        split = self.chosen_split
        workers = tiled(plan, spread(plan.cluster, prod(split)), split)
        spares = np.setdiff1d(np.arange(plan.cluster.workers), workers)
        results = plan.multiply(workers, *chunk_pairs(plan, split))
        plan.collect(results, split, partial(Speculator, rule=self, workers=workers, spares=spares))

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
        }

    @classmethod
    def starts(cls, bounds: Bounds) -> Iterable[Table]:
        for quantile, multiplier in ((0.75, 1.5), (0.5, 1.25), (0.9, 1.1), (1.0, 1.5)):
            yield {
                "quantile": quantile,
                "multiplier": multiplier,
                "split": best_split(bounds.job, bounds.workers),
            }


class Speculator(Gather):
    """All tasks are launched at time 0, so a task's running time is the time now."""

    def __init__(self, site: Site, goal: Goal, rule: Speculative, workers: Ints, spares: Ints) -> None:
        super().__init__(site, goal, partial(CopiesDecoder, len(workers)))
        self._rule = rule
        self._tasks = len(workers)
        self._open = dict.fromkeys(range(len(workers)))
        self._idle = deque(spares.tolist())
        self._outrun: deque[int] = deque()
        """Workers that lost a race, and may well be slow still: a last resort."""
        self._dead: set[int] = set()
        self._wanting_a_worker: OrderedDict[int, None] = OrderedDict()
        self._copies: dict[int, int] = {}
        self._attempts = [1] * len(workers)
        self._times_s: list[float] = []
        self._speculating = self._watching = False

    def on_attempt_end(self, index: int, worker: int, status: Status) -> None:
        if status is Status.CRASHED:
            self.site.after(self._rule.detect_after, partial(self._noticed, index, worker))
        else:
            (self._idle if status is Status.DONE else self._outrun).append(worker)

    def on_result(self, index: int) -> None:
        del self._open[index]
        self._wanting_a_worker.pop(index, None)
        self._copies.pop(index, None)
        self._times_s.append(self.site.now)
        super().on_result(index)
        if len(self._times_s) >= max(1, int(self._rule.quantile * self._tasks)):
            self._watch()
        self._launch()

    def on_loss(self, index: int) -> None:
        """It starts again once the loss is noticed."""

    def on_idle(self, worker: int) -> None:
        if worker in self._dead:
            self._dead.remove(worker)
            self._idle.append(worker)
            self._launch()

    def _noticed(self, task: int, worker: int) -> None:
        if self._copies.get(task) == worker:
            del self._copies[task]
        self._idle.append(worker)
        self._want(task)

    def _watch(self, again: bool = False) -> None:
        """Waits for the threshold. Later results only raise the median, so it looks again when it wakes."""
        if self._speculating or (self._watching and not again):
            return
        times_s = self._times_s
        threshold_s = (
            self._rule.multiplier * (times_s[(len(times_s) - 1) // 2] + times_s[len(times_s) // 2]) / 2
        )
        self._watching = True
        if self.site.now < threshold_s:
            self.site.after(threshold_s - self.site.now, partial(self._watch, again=True))
        else:
            # Results due at this very instant are not late.
            self._speculating = True
            self.site.after(0.0, lambda: self._want(*self._open))

    def _want(self, *tasks: int) -> None:
        for task in tasks:
            if task in self._open and task not in self._copies and self._attempts[task] < _MOST_ATTEMPTS:
                self._wanting_a_worker[task] = None
        self._launch()

    def _launch(self) -> None:
        while self._wanting_a_worker and (self._idle or (self._outrun and not self._copies)):
            worker = (self._idle or self._outrun).popleft()
            if self.site.is_dead(worker):
                self._dead.add(worker)
            else:
                task, _ = self._wanting_a_worker.popitem(last=False)
                self._attempts[task] += 1
                self._copies[task] = worker
                self.site.start(task, worker)
