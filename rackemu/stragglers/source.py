"""What a straggler source gives: one number per worker in each trial.

A source has `sampler(sizes, streams, relative)`; `relative` asks for slowdown factors, not seconds.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Protocol

import numpy as np
from pydantic import AfterValidator

from rackemu.arrays import Floats
from rackemu.errors import InputError
from rackemu.keys import Seconds


def _above_zero(seconds: float) -> float:
    if not seconds:
        raise InputError("must be longer than zero")
    return seconds


Period = Annotated[Seconds, AfterValidator(_above_zero)]


@dataclass(frozen=True)
class Streams:
    """Random streams keyed by seed, purpose, trial and number, so that no draw depends on another."""

    seed: int
    purpose: str

    def at(self, trial: int, number: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(self.purpose.encode()), trial, number])

    def sub(self, purpose: str) -> "Streams":
        return Streams(self.seed, f"{self.purpose}/{purpose}")


class Draw(Protocol):
    def __call__(self, trial: int, number: int, /) -> Floats:
        """One value per worker, rack by rack. Infinity is a task that never returns.

        `number` counts the source's earlier draws in this trial.
        """


@dataclass(frozen=True)
class Sampler:
    """A source made ready for one cluster."""

    draw: Draw
    rounds: int | None = None
    """After this many trials the draws repeat."""
    notes: Sequence[str] = field(default=())
    """Sentences for the output, such as how hosts were mapped onto workers."""
    independent: int = 1
    """How many of a draw's values are independent."""
    pool: Floats | None = None
    """The recorded values, if it draws from them at random."""
