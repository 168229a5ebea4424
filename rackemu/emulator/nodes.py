"""The processes that play the master, the submasters and the workers."""

from collections import defaultdict
from collections.abc import Callable, Generator
from heapq import heappop, heappush
from itertools import count
from math import inf
from typing import NamedTuple

from simpy import Environment, Event, Timeout

from rackemu.emulator.causes import NO_SPAN, Cause
from rackemu.emulator.processes import Processes
from rackemu.emulator.program import Program
from rackemu.emulator.recorder import Recorder
from rackemu.stragglers.conditions import Conditions
from rackemu.timeline import Phase, Status

_COMPUTE = int(Phase.COMPUTE)
_DONE, _CANCELLED = Status.DONE, Status.CANCELLED  # an enum is slow to look in

_Queue = list[tuple[int, int, Cause]]
"""A heap of (turn, operation, cause)."""


class Errand(NamedTuple):
    """An operation that a collector asked for."""

    phase: Phase
    nominal_s: float
    done: Callable[[int, Cause], None]
    lost: Callable[[int], None]


class Nodes:
    """A node runs one operation at a time: errands first, then the Plan's in order.

    Its process lives only while it has work.
    """

    def __init__(
        self,
        env: Environment,
        program: Program,
        conditions: Conditions,
        recorder: Recorder | None,
        done: Callable[[int, Cause], None],
        lost: Callable[[int], None],
    ) -> None:
        self._env, self._program, self._conditions, self._recorder = env, program, conditions, recorder
        self._done, self._lost = done, lost
        self._processes = Processes(env)
        self._workers = program.cluster.workers
        self._queues: list[_Queue | None] = [None] * program.cluster.nodes
        self._running: dict[int, tuple[int, int, float, int, Timeout]] = {}
        self._called_off: set[int] = set()
        self._errands: dict[int, Errand] = {}
        self._errand_numbers = count(-(2**62))  # below all of the Plan's operations, and in order of asking
        self._tasks_started = [0] * self._workers
        self._draws = [self._draws_for(0)]
        self.pauses: defaultdict[int, list[tuple[float, float]]] = defaultdict(list)
        self.task_s: dict[int, float] = {}
        """The time that each task has taken of its worker, finished or not."""

    def submit(self, node: int, operation: int, cause: Cause) -> None:
        queue, turn = self._queues[node], self._program.turn[operation] if operation >= 0 else -1
        if queue is None:
            queue = self._queues[node] = [(turn, operation, cause)]
            self._processes.start(self._work(node, queue))
        else:
            heappush(queue, (turn, operation, cause))

    def submit_errand(self, node: int, errand: Errand, cause: Cause) -> int:
        operation = next(self._errand_numbers)
        self._errands[operation] = errand
        self.submit(node, operation, cause)
        return operation

    def call_off(self, node: int, operation: int) -> None:
        running = self._running.get(node)
        if running is None or running[0] != operation:
            self._called_off.add(operation)
        elif rest := self.stop(node, _CANCELLED):
            queue = self._queues[node] = list(rest)
            self._processes.start(self._work(node, queue))

    def stop(self, node: int, status: Status) -> _Queue:
        """Ends a node's process, and gives the work it had waiting."""
        if running := self._running.pop(node, None):
            operation, phase, start_s, span, alarm = running
            alarm.callbacks.clear()  # it never wakes, which costs far less than an interrupt
            self._account(operation, phase, self._env.now - start_s, span, status)
        queue, self._queues[node] = self._queues[node], None
        return queue or []

    def stop_all(self) -> None:
        for node in list(self._running):
            self.stop(node, _CANCELLED)

    def _work(self, node: int, queue: _Queue) -> Generator[Event, None, None]:
        env, program, last = self._env, self._program, None
        while queue and self._queues[node] is queue:
            _, operation, cause = heappop(queue)
            if operation in self._called_off:
                continue
            if operation < 0:
                phase, nominal_s, done, lost = self._errands.pop(operation)
            else:
                phase, nominal_s = program.phase[operation], program.nominal_s[operation]  # type: ignore[assignment]
                done, lost = self._done, self._lost
            start_s, duration_s = env.now, self._duration_s(node, phase, nominal_s)
            span = self._recorder.open(node, -1, phase, nominal_s, 0.0) if self._recorder else NO_SPAN
            if duration_s == inf:
                self._account(operation, phase, 0.0, span, Status.CRASHED)
                lost(operation)
                continue
            if duration_s:
                alarm = Timeout(env, duration_s)
                self._running[node] = operation, phase, start_s, span, alarm
                yield alarm
                del self._running[node]
            end_s = env.now
            self._account(operation, phase, end_s - start_s, span, _DONE)
            last = end_s, phase, last if last and last[0] > cause[0] else cause, span
            done(operation, last)
        if self._queues[node] is queue:
            self._queues[node] = None
        yield self._processes.end

    def _duration_s(self, node: int, phase: int, duration_s: float) -> float:
        if node < self._workers:
            if phase == _COMPUTE:
                attempt = self._tasks_started[node]
                self._tasks_started[node] = attempt + 1
                if attempt == len(self._draws):
                    self._draws.append(self._draws_for(attempt))
                slowdown, delay_s = self._draws[attempt]
                duration_s = (duration_s and duration_s * slowdown[node]) + delay_s[node]
            elif duration_s:
                duration_s *= self._draws[0][0][node]
        if node in self.pauses:
            return _with_pauses(self._env.now, duration_s, self.pauses[node])
        return duration_s

    def _draws_for(self, attempt: int) -> "tuple[memoryview[float], memoryview[float]]":
        slowdown, delay_s = self._conditions.task(attempt)
        return slowdown.data, delay_s.data  # type: ignore[return-value]

    def _account(self, operation: int, phase: int, taken_s: float, span: int, status: Status) -> None:
        if phase == _COMPUTE:
            self.task_s[operation] = taken_s
        if self._recorder:
            self._recorder.close(span, status)


def _with_pauses(now: float, duration_s: float, pauses: list[tuple[float, float]]) -> float:
    resumed_s = now
    for start_s, end_s in sorted(pauses):
        if end_s > resumed_s and (start_s < now + duration_s or start_s <= now):
            duration_s += end_s - max(start_s, resumed_s)
            resumed_s = end_s
    return duration_s
