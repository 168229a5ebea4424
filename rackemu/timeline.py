"""What happened in one trial, as arrays."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rackemu.arrays import Floats, Ints
from rackemu.names import node_name

UPLINK_SAMPLES = 200
"""In a timeline."""


class Phase(IntEnum):
    ENCODE = 0
    DISTRIBUTE = 1
    COMPUTE = 2
    COLLECT = 3
    DECODE = 4


class Status(IntEnum):
    RUNNING = 0
    DONE = 1
    CANCELLED = 2
    CRASHED = 3


PHASES = tuple(phase.name.lower() for phase in Phase)

SPAN = np.dtype(
    [
        ("node", "i4"),  # where the operation ran, or the sender
        ("peer", "i4"),  # the receiver of a transfer; -1 for an operation
        ("phase", "i1"),
        ("status", "i1"),
        ("critical", "?"),
        ("start_s", "f8"),
        ("end_s", "f8"),  # infinite while it runs
        ("nominal_s", "f8"),  # an operation's time with no straggling
        ("size_bytes", "f8"),
    ]
)
PROGRESS = np.dtype([("time_s", "f8"), ("node", "i4"), ("have", "i4"), ("need", "i4")])
OUTAGE = np.dtype([("node", "i4"), ("start_s", "f8"), ("end_s", "f8")])  # endless if it never comes back


class Span(NamedTuple):
    """One operation or transfer, in words."""

    node: str
    peer: str | None
    phase: str
    status: str
    critical: bool
    start_s: float
    end_s: float
    nominal_s: float
    size_bytes: float


@dataclass(frozen=True)
class Grid:
    """A product code's cells, in arrays of the grid's shape. Infinity is never."""

    k: tuple[int, ...]
    arrived_s: Floats
    known_s: Floats
    """When the cell arrived or peeling could solve for it."""


@dataclass(frozen=True)
class Timeline:
    """Nodes are numbered workers first, rack by rack; then one submaster a rack; then the master."""

    scheme: str
    trial: int
    rack_sizes: tuple[int, ...]
    end_s: float
    """When the trial ended; while it runs, the time now."""
    completed: bool
    spans: NDArray[Any]
    """Rows of `SPAN`, in order of start."""
    progress: NDArray[Any]
    """Rows of `PROGRESS`: a collector's count at 0 and after each result. Peeling can pass `need`."""
    outages: NDArray[Any]
    """Rows of `OUTAGE`: pauses, and crashes for good."""
    sampled_s: Floats
    uplink_use: Floats
    """[sample, rack, direction]: the share of the uplink's rate used since the last sample; out, then in."""
    grid: Grid | None = None
    failure: str | None = None
    """Who lacks what, once the trial has ended without an answer."""
    restarts: NDArray[Any] = field(default_factory=lambda: np.zeros(0, OUTAGE))
    """Rows of `OUTAGE`: crashes that the node comes back from."""
    moved: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """Positions in `spans`: the tasks that a worker took over from another."""

    @cached_property
    def workers(self) -> int:
        return sum(self.rack_sizes)

    @property
    def master(self) -> int:
        return self.workers + len(self.rack_sizes)

    @property
    def has_network(self) -> bool:
        """A recorded stage has only slots."""
        return len(self.sampled_s) > 0 or bool((self.spans["peer"] >= 0).any())

    def until(self, time_s: float) -> "Timeline":
        """As it stood then. The views draw nothing that lies after its end."""
        return self if time_s >= self.end_s else replace(self, end_s=time_s, completed=False, failure=None)

    def name(self, node: int) -> str:
        return node_name(node, self.workers, len(self.rack_sizes))

    def span(self, index: int) -> Span:
        node, peer, phase, status, *rest = self.spans[index].item()
        receiver = None if peer < 0 else self.name(peer)
        return Span(self.name(node), receiver, PHASES[phase], Status(status).name.lower(), *rest)
