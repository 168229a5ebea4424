"""A Plan with its nominal times and its arithmetic, ready to be run many times."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from rackemu.arrays import Floats, Ints
from rackemu.cluster.keys import MEASURED
from rackemu.codes.blocks import multiply
from rackemu.emulator.arithmetic import Arithmetic
from rackemu.emulator.operands import Operands
from rackemu.emulator.stopwatch import Prepare, Stopwatch
from rackemu.emulator.wiring import Wiring
from rackemu.network.multicast import Strategy
from rackemu.plan import Cost, Job, Plan
from rackemu.plan.iteration import Form
from rackemu.timeline import Phase


class PlannedTasks(NamedTuple):
    """In the order of their blocks."""

    workers: Ints
    nominal_s: Floats


class Loop(NamedTuple):
    """An iterative job."""

    rounds: Sequence["Program"]
    """Those of one iteration. In each, the matrix counts as preloaded."""
    set_ups: Sequence["Program"]
    """For each, the same with its matrix still at the master. There are none if the job is preloaded."""
    job: Job
    form: Form
    operands: Operands | None
    """With full arithmetic, the job's own. Stand-ins go through the same rounds, but are not iterated."""


class Program:
    def __init__(
        self, plan: Plan, multicast: Strategy, arithmetic: Arithmetic | None, stopwatch: Stopwatch
    ) -> None:
        self.plan, self.cluster, self.multicast = plan, plan.cluster, multicast
        self.arithmetic, self.stopwatch = arithmetic, stopwatch
        self.wiring = Wiring(plan)
        self._fastest_speed = plan.cluster.speeds[: plan.cluster.workers].max()
        self.nominal_s = np.concatenate(list(map(self._step_seconds, range(len(plan.steps))))).data
        """By block: its operation's time where the Plan puts it."""
        self.loop: Loop | None = None
        """For an iterative job, of which this is the first round."""
        self._task_s: dict[tuple[int, int], float] = {}

    @property
    def rounds(self) -> int:
        """In one trial."""
        return len(self.loop.rounds) * (self.loop.job.iterations or 1) if self.loop else 1

    @cached_property
    def tasks(self) -> PlannedTasks:
        is_task = np.asarray(self.wiring.phase) == Phase.COMPUTE
        return PlannedTasks(np.asarray(self.wiring.node)[is_task], np.asarray(self.nominal_s)[is_task])

    def task_s(self, block: int, worker: int) -> float:
        """A task's nominal time on any worker."""
        key = step, _ = self.wiring.step[block], self.cluster.rack_list[worker]
        if key not in self._task_s:
            cost, prepare = self.plan.steps[step].cost, partial(self.prepare, block)
            self._task_s[key] = self.seconds(cost, Phase.COMPUTE, np.array([worker]), prepare).item()
        return self._task_s[key]

    def seconds(self, cost: Cost, phase: Phase, nodes: Ints, prepare: Prepare, operations: int = 1) -> Floats:
        """An operation's nominal time on each of these nodes."""
        job, cluster = self.plan.job, self.cluster
        speeds = cluster.speeds[nodes]
        if not cost.flops:
            return np.zeros(len(nodes))
        if phase is Phase.COMPUTE and job.work is not None:
            share = cost.flops / (2.0 * job.rows * job.depth * job.columns)
            fastest = self._fastest_speed
            return (
                job.work
                * share
                * (fastest / speeds if fastest not in (MEASURED, np.inf) else np.ones(len(nodes)))
            )
        measured = speeds == MEASURED
        seconds = np.maximum(
            cost.flops / np.where(measured, 1, speeds), cost.touched_bytes / cluster.keys.memory
        )
        if measured.any():
            watch, for_real = self.stopwatch, job.arithmetic == "full"
            seconds[measured] = (
                watch.measured(cost, prepare, operations) if for_real else watch.estimated(cost)
            )
        return seconds

    def prepare(self, block: int) -> Callable[[], object]:
        """The call that makes a block; for the answer, the one that makes it with no scheme."""
        assert self.arithmetic, "only real calls are timed"
        if block == self.plan.answer.block:
            return partial(multiply, *(self.arithmetic.value(side, {}) for side in self.plan.answer.check))
        return self.arithmetic.call(block, {})

    def _step_seconds(self, index: int) -> Floats:
        step, first = self.plan.steps[index], self.plan.first_blocks[index]
        if not step.cost.flops or self.wiring.storage.preloaded[first : first + len(step.nodes)].all():
            return np.zeros(len(step.nodes))
        operations = len(step.nodes) if step.together else 1
        return self.seconds(step.cost, step.phase, step.nodes, partial(self.prepare, first), operations)
