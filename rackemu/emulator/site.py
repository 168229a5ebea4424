"""Carries out what collectors decide."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import count

import numpy as np
from simpy import Environment

from rackemu.arrays import Floats
from rackemu.codes.check import ANSWER_LIMIT, PART_LIMIT
from rackemu.emulator.causes import NO_SPAN, Cause
from rackemu.emulator.dataflow import Dataflow
from rackemu.emulator.nodes import Errand
from rackemu.emulator.program import Program
from rackemu.emulator.recorder import Recorder
from rackemu.emulator.rerun import Rerun
from rackemu.emulator.stopwatch import Prepare
from rackemu.plan import Cost, Goal, Undo
from rackemu.timeline import Phase

Then = Callable[[], None]


class TrialSite:
    """The `Site` of one trial."""

    def __init__(
        self, env: Environment, program: Program, dataflow: Dataflow, recorder: Recorder | None
    ) -> None:
        self._env, self._program, self._dataflow, self._recorder = env, program, dataflow, recorder
        self._arithmetic, self._answer = program.arithmetic, program.plan.answer.block
        self._message_numbers = count(program.blocks)
        self.reruns: dict[Rerun, None] = {}
        """Those under way, in order."""
        self.decoded: dict[int, Floats] = {}
        self.used: dict[int, Sequence[int]] = {}
        """By accepted block: the results that it was decoded from."""
        self.made_by: dict[int, int] = {}
        """The errand behind each task whose rerun came in first."""
        self.first_decodable: tuple[float, int] | None = None
        self.accepted: Cause | None = None

    @property
    def now(self) -> float:
        return self._env.now

    def after(self, delay_s: float, then: Then) -> None:
        cause = self._dataflow.cause

        def ring(_: object) -> None:
            self._dataflow.cause = self.now, Phase.COMPUTE, cause, NO_SPAN  # it was waiting for tasks
            then()

        self._env.timeout(delay_s).callbacks.append(ring)

    def send(
        self, size_bytes: float, source: int, target: int, then: Then, phase: Phase = Phase.COLLECT
    ) -> Undo:
        dataflow, message = self._dataflow, next(self._message_numbers)
        dataflow.messages[message] = then
        if source == target:
            self.after(0.0, lambda: dataflow.messages.pop(message, _nothing)())
        elif not self.is_dead(source):
            dataflow.transport.send(message, phase, source, size_bytes, [target], dataflow.cause)

        def undo() -> None:
            dataflow.messages.pop(message, None)
            dataflow.transport.drop(message, target)

        return undo

    def decode(
        self,
        node: int,
        cost: Cost,
        reads: Sequence[int],
        solve: Callable[[Floats], Floats] | None,
        then: Callable[[list[Floats] | None], None],
    ) -> Undo:
        blocks, call = None, partial(np.zeros, 0)
        if self._arithmetic:
            blocks = [self._arithmetic.value(block, self.decoded) for block in reads]
            if solve:
                stack = np.array(blocks)
                call = partial(solve, stack)
                blocks = [*stack, *call()]
        return self.errand(node, Phase.DECODE, cost, lambda: call, lambda _: then(blocks), _nothing)

    def rerun(self, block: int, worker: int, target: int, then: Then, lost: Then) -> Undo:
        program, own_task = self._program, int(self._program.task_of[worker])
        held = program.inputs(own_task) if own_task >= 0 and self._dataflow.has_inputs(own_task) else []
        rerun = Rerun(self, program, block, worker, target, then, lost)
        rerun.receive([source for source in program.inputs(block) if source not in held])
        return rerun.undo

    def tell_of_crash(self) -> None:
        for rerun in [rerun for rerun in self.reruns if self.is_dead(rerun.worker)]:
            rerun.undo()
            rerun.lost()

    def cancel(self, blocks: Iterable[int], node: int) -> None:
        for block in blocks:
            self._dataflow.release(block, node)

    def value(self, block: int) -> Floats | None:
        return self._arithmetic.value(block, self.decoded) if self._arithmetic else None

    def count(self, node: int, result: int, have: int, need: int) -> None:
        if self._recorder:
            self._recorder.count(node, result, have, need)

    def decodable(self, goal: Goal, results: int) -> None:
        if goal.block == self._answer and not self.first_decodable:
            self.first_decodable = self.now, results

    def offer(self, goal: Goal, value: Floats | None, used: Sequence[int]) -> bool:
        is_answer = goal.block == self._answer
        if self._arithmetic and value is not None:
            check = self._arithmetic.check(goal, self.decoded)
            value = value[: check.shape[0], : check.shape[1]]
            if not check.passes(value, ANSWER_LIMIT if is_answer else PART_LIMIT):
                return False
            self.decoded[goal.block] = value
        self.used[goal.block] = used
        if is_answer:
            self.accepted = self._dataflow.cause
        else:
            self.cancel(goal.results.tolist(), goal.node)
            self._dataflow.publish(goal.block, self._dataflow.cause)
        return True

    def give_up(self, goal: Goal) -> None:
        self._dataflow.lose(goal.block)

    def is_dead(self, node: int) -> bool:
        return node in self._dataflow.transport.dead

    def errand(
        self, node: int, phase: Phase, cost: Cost, prepare: Prepare, then: Callable[[int], None], lost: Then
    ) -> Undo:
        """Gives a node an operation outside the Plan. `then` gets its number."""

        def done(number: int, cause: Cause) -> None:
            self._dataflow.cause = cause
            then(number)

        if self.is_dead(node):
            return _nothing
        nominal_s = self._program.seconds(cost, phase, np.array([node]), prepare).item()
        nodes, errand = self._dataflow.nodes, Errand(phase, nominal_s, done, lambda _: lost())
        return partial(nodes.call_off, node, nodes.submit_errand(node, errand, self._dataflow.cause))


def _nothing() -> None:
    pass
