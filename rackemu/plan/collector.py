"""Collectors make a trial's decisions, and ask their `Site` to carry them out. They hold no arrays.

A *block* is a number that stands for an array. A *task* is the work that makes one of the goal's results,
and is known by its `index` among them. An *attempt* is one go at a task on one worker.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

from rackemu.arrays import Floats
from rackemu.codes.decoder import Cost
from rackemu.plan.goal import Goal
from rackemu.timeline import Status

Then = Callable[[], None]
Undo = Callable[[], None]
"""Calls off what was started, and frees its node or its bandwidth."""
Solve = Callable[[Floats], Sequence[Floats] | Floats]
"""From a stack of blocks to new ones."""


class Observer(Protocol):
    """Hears of a collector's progress, for the timeline and the figures. It changes nothing."""

    def progress(self, have: int, need: int, index: int | None = None) -> None:
        """The count of results, and which one has just come."""

    def decodable(self, results: int) -> None:
        """The goal can be decoded from this many results."""


class Site(Protocol):
    """What a collector can ask of a running trial. To read a block at a node that lacks it is an error."""

    @property
    def now(self) -> float: ...

    @property
    def observer(self) -> Observer: ...

    def after(self, delay_s: float, then: Then) -> None:
        """Sets a timer."""

    def is_dead(self, node: int) -> bool: ...

    def silent_since(self, worker: int) -> float | None:
        """When it stopped answering, if it is dead, paused or cut off. Needs `on_silence`."""

    def holds(self, node: int, block: int) -> bool:
        """Whether the node's host has the block now."""

    def holders(self, block: int) -> list[int]:
        """The hosts that have the block now."""

    def inputs(self, index: int) -> list[int]:
        """The blocks that a task reads."""

    def start(self, index: int, worker: int, sources: Mapping[int, int] | None = None) -> bool:
        """Orders another attempt at a task, unless its result is in, or this worker is dead or at it.

        `sources` names, by block, the node to fetch an input from. By default it is the one that made it.
        """

    def stop(self, index: int, worker: int) -> None:
        """Calls off one attempt."""

    def cancel(self, indexes: Iterable[int]) -> None:
        """Calls off every attempt at these tasks, and the work that served only them."""

    def send(self, block: int, source: int, target: int, then: Then) -> Undo:
        """Copies a block from one node to another. If either host goes down first, `then` is never called."""

    def notify(self, source: int, target: int, then: Then) -> Undo:
        """As `send`, for a notice of 8 bytes."""

    def compute(
        self,
        node: int,
        cost: Cost,
        reads: Sequence[int],
        solve: Solve | None,
        count: int,
        then: Callable[[Sequence[int]], None],
    ) -> Undo:
        """Charges a node for making `count` blocks from the stack of `reads`. `then` gets the new blocks."""

    def offer(self, blocks: Sequence[int], refused: Then) -> None:
        """Joins data blocks by the goal's layout, and checks them. If they pass, the collector is done."""

    def give_up(self) -> None:
        """The goal will never be met. Whoever waits for it is told; if it is the answer, the trial ends."""


class Collector:
    """One is made for each trial. Once its goal is met, or its node crashes, it is told nothing more."""

    def __init__(self, site: Site, goal: Goal) -> None:
        self.site, self.goal = site, goal

    def on_result(self, index: int) -> None:
        """The first attempt at this task has delivered. The others have been called off."""
        raise NotImplementedError

    def on_loss(self, index: int) -> None:
        """The last attempt at this task is lost, so no result comes unless another is started."""

    def on_attempt_end(self, index: int, worker: int, status: Status) -> None:
        """It delivered (`DONE`), lost the race (`CANCELLED`) or is lost (`CRASHED`). This is told first."""

    def on_idle(self, worker: int) -> None:
        """A live worker has no task left, not even one that waits for its inputs."""

    def on_silence(self, workers: Sequence[int]) -> None:
        """They have just stopped answering. A real scheduler learns this only when a timeout runs out."""

    def on_crash(self) -> None:
        """Some nodes have just died; the losses that follow from it are already told."""

    def lacks(self) -> str:
        """Why the goal is not met, as the end of a sentence that starts with the node's name."""
        return "could not decode"
