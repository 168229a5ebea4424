"""The processes that play the master, the submasters and the workers."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from heapq import heappop, heappush

from simpy import Environment, Event, Interrupt, Process, Timeout

from rackemu.emulator.causes import NO_SPAN, Cause
from rackemu.emulator.pace import Pace
from rackemu.emulator.recorder import Recorder
from rackemu.timeline import Phase, Status

_ENCODE, _COMPUTE, _DECODE = map(int, (Phase.ENCODE, Phase.COMPUTE, Phase.DECODE))
_DONE = Status.DONE  # an enum is slow to look in


@dataclass(slots=True, eq=False)
class Operation:
    node: int
    block: int
    """The one it makes, or the first of them."""
    phase: int
    nominal_s: float
    cause: Cause
    """What it waited for; once it is done, itself."""
    ended: Callable[["Operation", bool], None]
    """Told whether it is done or will never return. Nobody is told of a cancel or a crash."""
    is_wanted: bool = True
    is_moved: bool = False
    """A task on another worker than the Plan's."""
    start_s: float = 0.0
    taken_s: float = 0.0
    span: int = NO_SPAN
    performed: Event | None = None
    """On a real cluster: fires once its worker has done it."""

    def __lt__(self, other: "Operation") -> bool:
        """Those of different rounds can tie in a queue."""
        return False


_Queue = list[tuple[int, int, Operation]]
"""A heap, by turn and then by serial number."""


class Nodes:
    """A node runs one operation at a time. Its process lives only while it has work."""

    def __init__(self, env: Environment, pace: Pace, overhead_s: float, recorder: Recorder | None) -> None:
        self._env, self._pace, self._overhead_s, self._recorder = env, pace, overhead_s, recorder
        self._queues: dict[int, _Queue] = {}
        self._processes: dict[int, Process] = {}
        self._running: dict[int, Operation] = {}
        self.interrupts_tasks = True
        """If not, a task that has begun keeps its worker even once it is called off."""
        self._when_free: dict[int, Callable[[], None]] = {}
        self.on_tasks_s = 0.0
        """The time that all attempts have taken of their workers, finished or not."""

    @property
    def is_busy(self) -> bool:
        return bool(self._queues)

    def submit(self, operation: Operation, turn: int, serial: int) -> None:
        node = operation.node
        if node in self._queues:
            heappush(self._queues[node], (turn, serial, operation))
        else:
            queue = self._queues[node] = [(turn, serial, operation)]
            self._processes[node] = Process(self._env, self._work(node, queue))

    def call_off(self, operation: Operation) -> None:
        operation.is_wanted = False
        if self._running.get(operation.node) is operation and (
            self.interrupts_tasks or operation.phase != _COMPUTE
        ):
            self._interrupt(operation.node, Status.CANCELLED)

    def is_held_up(self, node: int, then: Callable[[], None]) -> bool:
        """Whether it is still at a task that was called off. If so, `then` is called when that ends."""
        if node in self._running and not self._running[node].is_wanted:
            self._when_free[node] = then
            return True
        return False

    def crash(self, node: int) -> None:
        self._queues.get(node, []).clear()
        if node in self._running:
            self._interrupt(node, Status.CRASHED)

    def end_trial(self) -> None:
        for node in list(self._running):
            self._end(node, Status.CANCELLED)

    def _work(self, node: int, queue: _Queue) -> Generator[Event, None, None]:
        env, last = self._env, None
        while queue:
            operation = heappop(queue)[2]
            if not operation.is_wanted:
                continue
            sleeps = self._begin(operation)
            if sleeps is None:
                self._end(node, Status.CRASHED)
                operation.ended(operation, False)
                continue
            try:
                for seconds in sleeps:
                    if seconds:
                        yield Timeout(env, seconds)
                if operation.performed:
                    yield operation.performed
            except Interrupt:
                last = None
                continue
            if not operation.is_wanted:
                last = self._end(node, Status.CANCELLED), _COMPUTE, operation.cause, operation.span
                if node in self._when_free:
                    self._when_free.pop(node)()
                continue
            end_s, cause = self._end(node, _DONE), operation.cause
            waited_for = cause
            if last and last[0] > cause[0]:
                # A decode goes ahead of the encodings, so it has waited for the rest of one at most.
                has_jumped = last[1] == _ENCODE and operation.phase == _DECODE
                waited_for = (last[0], _ENCODE, cause, last[3]) if has_jumped else last
            last = operation.cause = end_s, operation.phase, waited_for, operation.span
            operation.ended(operation, True)
        del self._queues[node], self._processes[node]

    def _begin(self, operation: Operation) -> Iterable[float] | None:
        node, is_task = operation.node, operation.phase == _COMPUTE
        self._running[node], operation.start_s = operation, self._env.now
        if self._recorder:
            nominal_s = operation.nominal_s + (self._overhead_s if is_task else 0.0)
            operation.span = self._recorder.open(node, -1, operation.phase, nominal_s, 0.0)
            if operation.is_moved:
                self._recorder.moved.append(operation.span)
        return self._pace.sleeps(node, operation.nominal_s, is_task, operation.start_s)

    def _interrupt(self, node: int, status: Status) -> None:
        self._end(node, status)
        self._processes[node].interrupt()

    def _end(self, node: int, status: Status) -> float:
        operation, now = self._running.pop(node), self._env.now
        if operation.phase == _COMPUTE:
            operation.taken_s = now - operation.start_s
            self.on_tasks_s += operation.taken_s
        if self._recorder:
            self._recorder.close(operation.span, status)
        return now
