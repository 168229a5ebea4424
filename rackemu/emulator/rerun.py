"""A task run again on another worker: receive what it lacks, compute, send."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from rackemu.emulator.program import Program
from rackemu.plan import Undo
from rackemu.timeline import Phase

if TYPE_CHECKING:
    from rackemu.emulator.site import TrialSite


@dataclass(eq=False)
class Rerun:
    site: "TrialSite"
    program: Program
    block: int
    worker: int
    target: int
    then: Callable[[], None]
    lost: Callable[[], None]
    _lacking: int = 0
    _undos: list[Undo] = field(default_factory=list)

    def receive(self, inputs: list[int]) -> None:
        self.site.reruns[self] = None
        self._lacking = len(inputs)
        for block in inputs:
            size_bytes, home = self.program.size_bytes[block], self.program.node[block]
            self._undos.append(
                self.site.send(size_bytes, home, self.worker, self._on_input, Phase.DISTRIBUTE)
            )
        if not inputs:
            self._compute()

    def undo(self) -> None:
        self.site.reruns.pop(self, None)
        while self._undos:
            self._undos.pop()()

    def _on_input(self) -> None:
        self._lacking -= 1
        if not self._lacking:
            self._compute()

    def _compute(self) -> None:
        cost, prepare = (
            self.program.plan.step_of(self.block)[0].cost,
            partial(self.program.prepare, self.block),
        )
        self._undos.append(self.site.errand(self.worker, Phase.COMPUTE, cost, prepare, self._send, self.lost))

    def _send(self, errand: int) -> None:
        size_bytes, then = self.program.size_bytes[self.block], partial(self._on_arrival, errand)
        self._undos.append(self.site.send(size_bytes, self.worker, self.target, then))

    def _on_arrival(self, errand: int) -> None:
        self.site.made_by[self.block] = errand
        self.undo()
        self.then()
