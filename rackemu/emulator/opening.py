"""The start of a trial, up to where the last task has its inputs. Until a task ends, every trial's is alike.

So it is emulated once, and a trial in which nothing else happens that early goes on from there.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import groupby
from math import inf

import numpy as np

from rackemu.emulator.causes import Cause
from rackemu.emulator.emulation import Emulation
from rackemu.emulator.program import Program
from rackemu.stragglers.conditions import Conditions
from rackemu.timeline import Phase

_MARGIN = 1 + 1e-9


class Opening:
    def __init__(self, program: Program, conditions: Conditions) -> None:
        """`conditions` are those of any trial. The tasks are held back, so its draws do not matter."""
        self._overhead_s, cluster = program.plan.job.task_overhead, program.cluster
        self._pilot = pilot = Emulation(program, replace(conditions, strikes=()), record=False)
        tasks: list[tuple[float, int, Cause]] = []
        pilot.dataflow.hold_task = lambda block, cause: tasks.append((pilot.env.now, block, cause))
        self.end_s = 0.0
        if _can_have_one(program):
            pilot.dataflow.start()
            while pilot.env.peek() < inf and (pilot.nodes.is_busy or pilot.transport.is_busy):
                pilot.env.step()
            self.end_s = pilot.env.now
        self._starts = [(time_s, list(group)) for time_s, group in groupby(tasks, lambda task: task[0])]
        blocks = np.array([block for _, block, _ in tasks], np.int64)
        self._workers, self._nominal_s = (
            np.asarray(program.wiring.node)[blocks],
            np.asarray(program.nominal_s)[blocks],
        )
        self.ready_s = np.array([time_s for time_s, *_ in tasks])
        self._has_idle_workers = len(set(self._workers.tolist())) < cluster.workers

    def suits(self, emulation: Emulation, conditions: Conditions) -> bool:
        """Whether this trial, with its collectors made, would run alike up to the opening's end."""
        if not self.end_s or not is_steady(conditions) or not emulation.dataflow.is_untouched:
            return False
        if emulation.is_busy:
            return False
        if self._has_idle_workers and emulation.dataflow.workload.listeners:
            return False
        slowdown, delay_s = (drawn[self._workers] for drawn in conditions.task(0))
        with np.errstate(invalid="ignore"):
            ends_s = self.ready_s + self._nominal_s * slowdown + delay_s + self._overhead_s
        soonest_s = min(ends_s.min(initial=inf), *(strike.start_s for strike in conditions.strikes), inf)
        return bool(soonest_s > _MARGIN * self.end_s and np.isfinite(ends_s).all())

    def resume(self, emulation: Emulation) -> None:
        """In place of the dataflow's start."""
        pilot, run = self._pilot, emulation.dataflow.run
        emulation.dataflow.catch_up(pilot.dataflow)
        emulation.holdings.made[:], emulation.holdings.delivered[:] = (
            pilot.holdings.made,
            pilot.holdings.delivered,
        )
        emulation.links.network.count_in(pilot.links.network)
        for time_s, tasks in self._starts:
            emulation.env.timeout(time_s).callbacks.append(partial(_start_all, run, tasks))


def is_steady(conditions: Conditions) -> bool:
    return not any(conditions.periodic.values()) and bool((conditions.uplink_slowdown == 1).all())


def _start_all(run: Callable[[int, Cause], None], tasks: list[tuple[float, int, Cause]], _: object) -> None:
    for _time_s, block, cause in tasks:
        run(block, cause)


def _can_have_one(program: Program) -> bool:
    """Workers must do only tasks, as their draws slow all that they do; and only tasks may make results."""
    plan = program.plan
    encodings = (step for step in plan.steps if step.phase is not Phase.COMPUTE and step.cost.flops)
    tasks = (step for step in plan.steps if step.phase is Phase.COMPUTE)
    return (
        all(step.nodes.min() >= plan.cluster.workers for step in encodings)
        and all(step.cost.flops and step.nodes.max() < plan.cluster.workers for step in tasks)
        and all(
            (np.asarray(program.wiring.phase)[post.goal.results] != Phase.ENCODE).all() for post in plan.posts
        )
    )
