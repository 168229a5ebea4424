"""How many attempts each worker has yet to compute, for the collectors that want to hear of idle ones."""

from collections.abc import Callable
from functools import partial

from rackemu.emulator.causes import Cause
from rackemu.emulator.nodes import Nodes


class Workload:
    def __init__(self, planned: list[int], nodes: Nodes) -> None:
        """`planned` counts each worker's tasks in the Plan."""
        self._nodes = nodes
        self._pending, self._turns = planned.copy(), [0] * len(planned)
        self.listeners: list[Callable[[int, int, Cause | None], None]] = []
        """Told of a worker that falls idle, with a number for this spell of idleness."""

    def add(self, worker: int) -> None:
        self._pending[worker] += 1

    def remove(self, worker: int, cause: Cause | None) -> None:
        self._pending[worker] -= 1
        if not self._pending[worker]:
            self.announce(worker, cause)

    def announce(self, worker: int, cause: Cause | None) -> None:
        if self.listeners and not self._pending[worker]:
            if not self._nodes.interrupts_tasks and self._nodes.is_held_up(
                worker, partial(self.announce, worker, None)
            ):
                return
            self._turns[worker] += 1
            for listener in self.listeners:
                listener(worker, self._turns[worker], cause)

    def is_still_idle(self, worker: int, turn: int) -> bool:
        return not self._pending[worker] and self._turns[worker] == turn
