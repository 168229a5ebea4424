"""An iterative job on one clock. Its matrices are encoded and sent once, while the first rounds begin.

Each round has new collectors. The machines stay as they are, with their stragglers, faults and queues.
"""

import gc
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Protocol

import numpy as np

from rackemu.arrays import Floats
from rackemu.codes.check import relative
from rackemu.emulator import faults
from rackemu.emulator.causes import START, Cause, until
from rackemu.emulator.emulation import Emulation
from rackemu.emulator.holdings import Holdings
from rackemu.emulator.operands import Operands
from rackemu.emulator.program import Loop, Program
from rackemu.emulator.running import Running
from rackemu.emulator.values import Values
from rackemu.plan import Job, Plan
from rackemu.plan.iteration import Form, Vectors

Emulate = Callable[[Program, Emulation | None, Holdings | None], Emulation]
"""From a program, one whose machines it shares, and where its matrix is stored."""
_TASKS_BETWEEN_COLLECTIONS = 20_000
"""A trial runs with the garbage collector off, and only it can free the rounds that have ended."""


class Iterate(Protocol):
    """The vector that goes from round to round."""

    def advance(self, product: int, ended: Values | None, following: Values | None) -> None:
        """From the answer of the round that has `ended`, at this place in the iteration, to the next."""

    def outcome(self) -> tuple[Floats | None, float | None]:
        """The last x as a column, if it is here, and its error."""


class LocalIterate:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._now = Vectors(np.zeros((1, 0)), np.zeros((1, 0)))
        self._errors: list[float] = []

    def advance(self, product: int, ended: Values | None, following: Values | None) -> None:
        if not (operands := self._loop.operands):
            if ended and (error := ended.error()) is not None:
                self._errors.append(error)
            return
        rule, _ = operands.iterated(self._loop.form, self._loop.job)
        if ended and (answer := ended.answer) is not None:
            self._now = rule.after(product, self._now.x, answer, operands.b)
        else:
            self._now = rule.first(operands.b)
        if following:
            following.multiply_by(self._now.vector)

    def outcome(self) -> tuple[Floats | None, float | None]:
        if not (operands := self._loop.operands):
            return None, max(self._errors, default=None)
        _, expected = operands.iterated(self._loop.form, self._loop.job)
        gap = float(np.linalg.norm(self._now.x[0] - expected))
        return self._now.x.T, relative(gap, float(np.linalg.norm(expected)))


class _Unheard:
    """Stands for the collectors of a set-up, which makes no result."""

    def on_planned_result(self, index: int, cause: Cause) -> None:
        pass

    def on_planned_loss(self, index: int) -> None:
        pass


class Rounds:
    def __init__(self, loop: Loop, emulate: Emulate, iterate: Iterate) -> None:
        self._loop, self._emulate, self.iterate = loop, emulate, iterate
        self._done = self._uncollected_tasks = 0
        self.first_iteration_s: float | None = None
        self.useful_s = 0.0
        """The workers' time on the results that earlier rounds used."""
        set_ups: list[Emulation] = []
        for program in loop.set_ups:
            set_ups.append(emulate(program, set_ups[0] if set_ups else None, None))
            set_ups[-1].dataflow.listeners = [_Unheard()] * len(program.plan.posts)
            set_ups[-1].timers = 0
        stored = [one.holdings for one in set_ups] or [Holdings(program.wiring) for program in loop.rounds]
        first = emulate(loop.rounds[0], set_ups[0] if set_ups else None, stored[0])
        first.nodes.interrupts_tasks = bool(loop.job.interrupt)
        self.running = Running(first, set_ups=set_ups, stored=stored)
        iterate.advance(0, None, first.values)
        self.running.open_sites()

    @property
    def iteration(self) -> int:
        """The present one, from 1."""
        return self._done // len(self._loop.rounds) + 1

    def start(self) -> None:
        for set_up in self.running.set_ups:
            set_up.dataflow.run(set_up.wiring.plan.a, START)
        self._start_round(START)

    def go_on(self) -> bool:
        """After a round's answer. False if it was the last."""
        running, loop = self.running, self._loop
        ended, master, product = running.emulation, running.master, self._done % len(loop.rounds)
        assert master.met
        self._done += 1
        if self._done == len(loop.rounds):
            self.first_iteration_s = float(ended.env.now)
        if self._done == len(loop.rounds) * (loop.job.iterations or 1):
            self.iterate.advance(product, ended.values, None)
            return False
        self.useful_s += ended.useful_s()
        for site in reversed(running.sites):
            site.close()
        following = self._done % len(loop.rounds)
        running.emulation = self._emulate(loop.rounds[following], ended, running.stored[following])
        running.emulation.cause = master.met
        self.iterate.advance(product, ended.values, running.emulation.values)
        ended.values.release()
        running.open_sites()
        faults.catch_up(running)
        running.emulation.timers -= 1
        self._start_round(master.met)
        self._uncollected_tasks += len(loop.rounds[product].tasks.workers)
        if self._uncollected_tasks >= _TASKS_BETWEEN_COLLECTIONS:
            self._uncollected_tasks = 0
            gc.collect()
        return True

    def _start_round(self, cause: Cause) -> None:
        running, product = self.running, self._done % len(self._loop.rounds)
        emulation, set_up = running.emulation, running.set_ups[product] if running.set_ups else None
        emulation.dataflow.hold_task = partial(_once_stored, emulation, set_up)
        emulation.dataflow.start(cause)
        running.announce_idle_workers(cause)


def _once_stored(emulation: Emulation, set_up: Emulation | None, task: int, cause: Cause | None) -> None:
    """A task has its vector. Its chunk of the matrix may still be on its way, or have gone in a crash."""
    wiring, cause = emulation.wiring, until(emulation.env.now, cause)
    node = wiring.node[task]
    lacking = emulation.holdings.first_lacking(node, wiring.inputs(task))
    if lacking is None:
        emulation.dataflow.run(task, cause, may_hold=False)
    elif not set_up or not set_up.dataflow.watch(
        lacking, node, cause, partial(_once_stored, emulation, set_up, task)
    ):
        emulation.dataflow.lose(task)


def looped(
    job: Job,
    form: Form,
    plans: Sequence[Plan],
    operands: Operands | None,
    program: Callable[[Plan, Operands | None], Program],
) -> Program:
    """The first round's program, with its `loop`. `plans` are those of an iteration's products."""
    matrices: Sequence[Floats | None] = (
        form.matrices(operands.a, operands.b) if operands else [None] * len(plans)
    )
    rounds, set_ups = [], []
    for plan, matrix in zip(plans, matrices):
        plan.grid = None  # the viewer follows one decode, and there are many
        sides = None if matrix is None else Operands(matrix, np.ones((1, plan.job.depth)))
        rounds.append(program(plan, sides))
        if job.preloaded == "none":
            unloaded = copy(plan)
            unloaded.job = plan.job.model_copy(update={"preloaded": "none"})
            set_ups.append(
                Program(unloaded, rounds[-1].multicast, rounds[-1].arithmetic, rounds[-1].stopwatch)
            )
    rounds[0].loop = Loop(rounds, set_ups, job, form, operands)
    return rounds[0]
