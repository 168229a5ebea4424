"""The parts of one real trial. Only those that compute and carry blocks differ from the emulator's."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from simpy import Environment

from rackemu.emulator.emulation import Emulation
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
        self._blocks, self._clock = blocks, clock
        self._errors: dict[int, float] = {}
        self.judging: list[int] = []
        """The nodes that are checking an offer."""

    def perform(self, operation: Operation, done: Done) -> Undo:
        block, node = operation.block, operation.node
        if computation := self._computed_by.get(block):
            return self._blocks.decode(node, computation.reads, computation.solve, computation.blocks, done)
        if block > self._program.plan.b:
            return self._blocks.make(block, node, done)
        done(None)  # a decode that has nothing to solve
        return lambda: None

    def judge(self, goal: Goal, blocks: Sequence[int], then: Callable[[bool], None]) -> None:
        def judged(error: float | None) -> None:
            self.judging.remove(goal.node)
            if error is not None:
                self._errors[goal.block], self.used[goal.block] = error, self._ancestry(blocks)[1]
            then(error is not None)

        self.judging.append(goal.node)
        self._blocks.judge(goal, blocks, lambda error: self._clock.tell(partial(judged, error)))

    def error(self) -> float | None:
        return self._errors.get(self._program.plan.answer.block)


class RealNodes(Nodes):
    """An operation ends when its worker has done it, and its pace has run out."""

    def __init__(
        self,
        env: Environment,
        pace: Pace,
        overhead_s: float,
        recorder: Recorder,
        values: RealValues,
        clock: WallClock,
    ) -> None:
        super().__init__(env, pace, overhead_s, recorder)
        self._values, self._clock = values, clock
        self._undos: dict[int, Undo] = {}

    def _begin(self, operation: Operation) -> Iterable[float] | None:
        performed = operation.performed = self._env.event()
        self._undos[operation.node] = self._values.perform(
            operation, lambda _: self._clock.tell(performed.succeed)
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
    transport: RealTransport
    values: RealValues

    def __init__(self, program: Program, conditions: Conditions, blocks: RemoteBlocks, inject: bool) -> None:
        self._blocks, self._inject = blocks, inject
        super().__init__(program, conditions, record=True)

    def _equip(self, program: Program, conditions: Conditions, record: bool) -> None:
        env, cluster, overhead_s = self.env, self.cluster, program.plan.job.task_overhead
        self.clock = clock = WallClock(env)
        self.links = RealLinks(env, cluster, conditions)
        self.recorder = Recorder(env, self.links, program.plan)
        self.pace = (Pace if self._inject else _OwnPace)(env, cluster.workers, conditions, overhead_s)
        self.values = RealValues(program, self._blocks, clock)
        self.nodes = RealNodes(env, self.pace, overhead_s, self.recorder, self.values, clock)
        self.transport = RealTransport(
            self.links, cluster, program.multicast, self.recorder, self._blocks, clock
        )

    @property
    def is_busy(self) -> bool:
        return super().is_busy or any(node not in self.dead for node in self.values.judging)
