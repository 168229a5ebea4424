"""What a collector promises."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from rackemu.arrays import Floats, Ints
from rackemu.codes.blocks import assemble

Finish = Callable[[Floats, Floats, Floats], Floats]
"""From the joined blocks and the two operands to their product."""


class Layout(NamedTuple):
    """How data blocks are joined into a matrix. Joining takes no time."""

    split: tuple[int, int]
    """Its rows and columns of blocks."""
    finish: Finish | None = None
    """A last step, for a code that scales its inputs."""

    @property
    def blocks(self) -> int:
        return self.split[0] * self.split[1]

    def join(self, blocks: list[Floats], shape: tuple[int, int], operands: Sequence[Floats]) -> Floats:
        """Without the padding. Only a `finish` reads the operands."""
        joined = assemble(blocks, self.split)[: shape[0], : shape[1]]
        return self.finish(joined, *operands) if self.finish else joined


class Product(NamedTuple):
    """`left @ right.T`, of two blocks."""

    left: int
    right: int


class Gram(Product):
    """`left.T @ left @ right.T`, which is a gradient."""


@dataclass(frozen=True)
class Goal:
    """A block to be made at a node, from some of `results`."""

    block: int
    node: int
    results: Ints
    entries: int
    """In one result."""
    layout: Layout
    share: Fraction
    """Of the work in the goal, what one result takes."""
    check: Product
    """What the block must equal."""
