"""The parts of one real trial. Only those that compute and carry blocks differ from the emulator's."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Self

from simpy import Environment

from rackemu.emulator.emulation import Emulation
from rackemu.emulator.holdings import Holdings
from rackemu.emulator.nodes import Nodes, Operation
from rackemu.emulator.pace import Pace
from rackemu.emulator.program import Program
from rackemu.emulator.recorder import Recorder
from rackemu.emulator.values import Values
from rackemu.executor.blocks import Done, RemoteBlocks
from rackemu.executor.clock import WallClock
from rackemu.executor.transport import RealLinks, RealTransport
from rackemu.plan import Goal, Undo
from rackemu.stragglers.conditions import Conditions
from rackemu.timeline import Status


class RealValues(Values):
    """The arrays stay on the workers."""

    def __init__(self, program: Program, blocks: RemoteBlocks, clock: WallClock) -> None:
        super().__init__(program)
        self.blocks, self.scope, self._clock = blocks, blocks.scope, clock
        self._errors: dict[int, float] = {}
        self.judging: list[int] = []
        """The nodes that are checking an offer."""

    def perform(self, operation: Operation, done: Done) -> Undo:
        block, node = operation.block, operation.node
        if computation := self._computed_by.get(block):
            return self.blocks.decode(node, computation.reads, computation.solve, computation.blocks, done)
        if block > self._program.plan.b:
            return self.blocks.make(block, node, done)
        done(None)  # a decode that has nothing to solve
        return lambda: None

    def judge(self, goal: Goal, blocks: Sequence[int], then: Callable[[bool], None]) -> None:
        def judged(error: float | None) -> None:
            self.judging.remove(goal.node)
            if error is not None:
                self._errors[goal.block], self.used[goal.block] = error, self._ancestry(blocks)[1]
            then(error is not None)

        self.judging.append(goal.node)
        self.blocks.judge(goal, blocks, lambda error: self._clock.tell(partial(judged, error)))

    @property
    def answer_block(self) -> int:
        return self._program.plan.answer.block

    def error(self) -> float | None:
        return self._errors.get(self.answer_block)


class RealNodes(Nodes):
    """An operation ends when its worker has done it, and its pace has run out."""

    def __init__(
        self, env: Environment, pace: Pace, overhead_s: float, recorder: Recorder, clock: WallClock
    ) -> None:
        super().__init__(env, pace, overhead_s, recorder)
        self._clock = clock
        self._values: dict[Operation, RealValues] = {}
        self._undos: dict[int, Undo] = {}

    def submit_on(self, values: RealValues, operation: Operation, turn: int, serial: int) -> None:
        self._values[operation] = values
        self.submit(operation, turn, serial)

    def call_off(self, operation: Operation) -> None:
        super().call_off(operation)
        if self._running.get(operation.node) is operation:  # its pace runs on, but nobody waits for its reply
            self._undos[operation.node]()
            _fire(operation)

    def _begin(self, operation: Operation) -> Iterable[float] | None:
        operation.performed = self._env.event()
        self._undos[operation.node] = self._values.pop(operation).perform(
            operation, lambda _: self._clock.tell(partial(_fire, operation))
        )
        return super()._begin(operation)

    def _end(self, node: int, status: Status) -> float:
        """A numpy call that has begun runs on, and holds up that worker's next."""
        self._undos.pop(node)()
        return super()._end(node, status)


class _OwnPace(Pace):
    def sleeps(self, node: int, nominal_s: float, is_task: bool, now: float) -> Iterable[float]:
        return ()


class Execution(Emulation):
    links: RealLinks
    recorder: Recorder
    nodes: RealNodes
    transport: RealTransport
    values: RealValues

    def __init__(
        self,
        program: Program,
        conditions: Conditions,
        blocks: RemoteBlocks,
        inject: bool,
        beside: Self | None,
        stored: Holdings | None,
    ) -> None:
        self._blocks, self._inject = blocks, inject
        self.silent: set[int] = beside.silent if beside else set()
        """The nodes whose Dask workers do not answer."""
        super().__init__(program, conditions, True, beside, stored)
        if beside:
            self.transport.offline |= beside.transport.offline

    def _make_machines(self, program: Program, conditions: Conditions, record: bool) -> None:
        env, cluster, overhead_s = self.env, self.cluster, program.plan.job.task_overhead
        self.clock: WallClock = WallClock(env)
        self.links = RealLinks(env, cluster, conditions)
        self.recorder = Recorder(env, self.links, program.plan)
        self.pace = (Pace if self._inject else _OwnPace)(env, cluster.workers, conditions, overhead_s)
        self.nodes = RealNodes(env, self.pace, overhead_s, self.recorder, self.clock)

    def _share_machines(self, other: Self) -> None:
        super()._share_machines(other)
        self.clock = other.clock

    def _equip(self, program: Program) -> None:
        """Each Plan has its own transport here, as that must know whose blocks it carries."""
        self.values = RealValues(program, self._blocks, self.clock)
        self.submit = partial(self.nodes.submit_on, self.values)
        self.transport = RealTransport(
            self.links, self.cluster, program.multicast, self.recorder, self._blocks, self.clock, self.silent
        )

    @property
    def is_busy(self) -> bool:
        return super().is_busy or any(node not in self.dead for node in self.values.judging)


def _fire(operation: Operation) -> None:
    if operation.performed and not operation.performed.triggered:
        operation.performed.succeed()
