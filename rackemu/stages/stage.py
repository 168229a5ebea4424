"""A stage as the emulator runs it. Times count from its first launch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rackemu.arrays import Bools, Floats, Ints
from rackemu.schemes.speculative.lateness import Rule

CAUSES = ("skew", "warm_up", "slow_hosts", "retries", "noise")
STRAGGLING = ("slow_hosts", "retries", "noise")
"""The causes that another attempt can escape."""


class Failure(NamedTuple):
    took_s: float
    retry_after_s: float


class Away(NamedTuple):
    """The slot takes no task of this stage in this time."""

    start_s: float
    end_s: float


class Spell(NamedTuple):
    """The slot worked at this share of its usual pace."""

    start_s: float
    end_s: float
    pace: float


@dataclass(frozen=True)
class Tasks:
    """In the order of their launch."""

    work_s: Floats
    """On a warm and healthy host."""
    noise_s: Floats
    """What the first attempt that does not fail loses besides."""
    copy_noise_s: Floats
    """The same for a copy. Where none was recorded it is nan, and is drawn."""
    succeeds: Bools
    """A task that never did holds a slot for its failures, and the stage does not wait for it."""
    released_s: Floats
    """It is not launched before this time."""
    failures: Mapping[int, Sequence[Failure]]


class Slot(NamedTuple):
    host: int
    host_factor: float
    warm_up_s: float
    away: Sequence[Away]
    spells: Sequence[Spell]
    turn: int
    """Of slots that are free at the start, the lower takes a task first."""


@dataclass(frozen=True, eq=False)
class Stage:
    tasks: Tasks
    slots: Sequence[Slot]
    """Rack by rack."""
    rack_sizes: tuple[int, ...]
    slowdowns: Floats
    """A sample of what attempts took over their work, from which new attempts draw."""
    dispatch_s: float = 0.0
    """Between two tasks on a slot."""
    input_ready_s: float = 0.0
    """No task can work before this time."""
    overhead_s: float = 0.0
    """The part of a task's work that a smaller task would pay in full."""
    speculation: Rule | None = None
    parities: int = 0
    """The last tasks are this many parities, and so the stage can do without any this many results."""
    noise_follows_slots: bool = False
    """Tasks that are cut anew meet the slots' `spells` in place of noise of their own."""
    floor_s: float = 0.0
    """It is not counted as done before this time."""

    @cached_property
    def needed(self) -> int:
        return int(self.tasks.succeeds.sum()) - self.parities

    @cached_property
    def speculates(self) -> bool:
        """Spark starts no copy on the host of the original."""
        return self.speculation is not None and len({slot.host for slot in self.slots}) > 1

    @property
    def is_random(self) -> bool:
        return (self.speculates or self.parities > 0) and bool((self.slowdowns > 1).any())

    def without(self, *causes: str) -> "Stage":
        """The same object, if it has none of them."""
        stage = self
        for cause in causes:
            stage = stage._without(cause)
        return stage

    def on_racks(self, rack_sizes: tuple[int, ...]) -> "Stage":
        """Racks take the recorded ones in turn. A larger one repeats its hosts, as further hosts."""
        if rack_sizes == self.rack_sizes:
            return self
        firsts, hosts = np.cumsum([0, *self.rack_sizes]).tolist(), dict[tuple[int, int, int], int]()
        slots = []
        for rack, size in enumerate(rack_sizes):
            like = rack % len(self.rack_sizes)
            for lap, place in (divmod(worker, self.rack_sizes[like]) for worker in range(size)):
                slot = self.slots[firsts[like] + place]
                slots.append(slot._replace(host=hosts.setdefault((rack, lap, slot.host), len(hosts))))
        return replace(self, slots=slots, rack_sizes=rack_sizes)

    def _without(self, cause: str) -> "Stage":
        tasks, done = self.tasks, self.tasks.succeeds
        if cause == "skew" and np.ptp(tasks.work_s[done]):
            return replace(self, tasks=replace(tasks, work_s=done * tasks.work_s[done].mean()))
        if cause == "warm_up" and any(slot.warm_up_s for slot in self.slots):
            return replace(self, slots=[slot._replace(warm_up_s=0.0) for slot in self.slots])
        if cause == "slow_hosts" and any(slot.host_factor > 1 for slot in self.slots):
            return replace(self, slots=[slot._replace(host_factor=1.0) for slot in self.slots])
        if cause == "retries" and tasks.failures:
            return replace(self, tasks=replace(tasks, failures={}))
        if cause == "noise" and tasks.noise_s.any():
            none_s = np.zeros(len(done))
            return replace(
                self, tasks=replace(tasks, noise_s=none_s, copy_noise_s=none_s), slowdowns=np.ones(1)
            )
        return self


def picked(tasks: Tasks, rows: Ints) -> Tasks:
    """These tasks, in this order. One may come several times."""
    failing = np.flatnonzero(np.isin(rows, list(tasks.failures))).tolist()
    failures = {task: tasks.failures[int(rows[task])] for task in failing}
    return Tasks(
        tasks.work_s[rows],
        tasks.noise_s[rows],
        tasks.copy_noise_s[rows],
        tasks.succeeds[rows],
        tasks.released_s[rows],
        failures,
    )
