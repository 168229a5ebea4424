"""Cutting matrices into stacks of blocks, and putting products back together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rackemu.arrays import Floats


def part_rows(rows: int, parts: int) -> int:
    return -(-rows // parts)


def cut(matrix: Floats, parts: int, axis: int = 0) -> Floats:
    """A stack of `parts` equal blocks of rows, or along axis 1 of columns, padded with zeros."""
    if axis:
        return cut(matrix.T, parts).transpose(0, 2, 1)
    padding = -len(matrix) % parts
    padded = np.pad(matrix, ((0, padding), (0, 0))) if padding else matrix
    return padded.reshape(parts, -1, matrix.shape[1])


class Cutting(NamedTuple):
    """How an operation's call gets its inputs: as they are, or with `parts`, as one stack of chunks."""

    parts: int = 0
    axis: int = 0

    def arguments(self, inputs: Sequence[Floats]) -> list[Floats]:
        return [cut(inputs[0], self.parts, self.axis)] if self.parts else list(inputs)


def mix(weights: Floats, stack: Floats) -> Floats:
    """One weighted sum of the stack's blocks for each row of weights."""
    return (weights @ stack.reshape(len(stack), -1)).reshape(len(weights), *stack.shape[1:])


def multiply(left: Floats, right: Floats) -> Floats:
    """Both operands hold their vectors as rows, so that both are cut and coded the same way."""
    return left @ right.T


def assemble(blocks: list[Floats], split: tuple[int, int]) -> Floats:
    """The matrix whose blocks, row by row, these are."""
    (m, h), (rows, columns) = split, blocks[0].shape
    matrix = np.empty((m, rows, h, columns))
    for index, block in enumerate(blocks):
        matrix[index // h, :, index % h] = block
    return matrix.reshape(m * rows, h * columns)
