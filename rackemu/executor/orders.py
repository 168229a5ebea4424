"""What the caller tells the agent on a Dask worker, and what it hears back. No order holds a block."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

HEARTBEAT_S = 0.25
SILENT_S = 2.0
"""A worker that says nothing for this long is a straggler, and no block is routed through it."""
LOST_S = 60.0
"""One that says nothing for this long is given up, as if it had died."""


class Key(NamedTuple):
    """One host's copy of a block. A Dask worker may play several hosts."""

    scope: int
    """Blocks that are forgotten together."""
    name: Hashable
    host: int


class Call(NamedTuple):
    """A function from the blocks that an order reads to a `Made`."""

    key: Key | None
    """Under which the agent keeps it for later orders."""
    pickled: bytes
    """Empty if the agent has it already."""


class Made(NamedTuple):
    blocks: Any
    """A sequence of them, or a stack."""
    report: Any = None
    """Goes back to the caller."""


class Make(NamedTuple):
    """It waits for what it reads."""

    thread: Hashable
    call: Call
    reads: Sequence[Key]
    makes: Sequence[Key]
    once: Key | None = None
    """A later order with this key takes over the call, done or under way, in place of making it again."""


class Fetch(NamedTuple):
    """It waits until the source has the block."""

    address: str
    source: Key | None
    """None for a notice, which carries nothing."""
    target: Key
    pieces: int = 1
    passes_on: Key | None = None
    """In a chain, the pieces are kept under this key as they come, for the next receiver."""
    is_passed_on: bool = False
    """Whether the source is such a key."""


class Cancel(NamedTuple):
    ticket: int


class Forget(NamedTuple):
    """Drops a scope's blocks, and calls off the orders that belong to it."""

    scope: int


Order = Make | Fetch | Cancel | Forget


class Reply(NamedTuple):
    ticket: int
    report: Any = None
    failure: str | None = None
