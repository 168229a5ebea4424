"""The blocks that collectors make in one trial. Their arrays are computed only when an offer needs them."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rackemu.arrays import Floats
from rackemu.codes.check import ANSWER_LIMIT, PART_LIMIT
from rackemu.emulator.program import Program
from rackemu.plan import Cost, Goal
from rackemu.plan.collector import Solve
from rackemu.timeline import Phase


@dataclass(eq=False)
class Computation:
    blocks: range
    reads: Sequence[int]
    solve: Solve
    size_bytes: float


class Values:
    """The only part of a trial that reaches the matrices, so that `release` frees them at once."""

    def __init__(self, program: Program) -> None:
        self._program, self._next_block = program, program.wiring.blocks
        self.arithmetic = program.arithmetic
        self._computed_by: dict[int, Computation] = {}
        self.decoded: dict[int, Floats] = {}
        self.used: dict[int, set[int]] = {}
        """By goal that is met: the Plan's blocks that it was decoded from."""

    def release(self) -> None:
        del self._program, self.arithmetic, self.decoded

    def task_s(self, block: int, worker: int) -> float:
        return self._program.task_s(block, worker)

    def size_bytes(self, block: int) -> float:
        computation = self._computed_by.get(block)
        return computation.size_bytes if computation else self._program.wiring.size_bytes[block]

    def define(self, reads: Sequence[int], solve: Solve, count: int) -> range:
        """New blocks, each the size of those they are made from."""
        blocks = range(self._next_block, self._next_block + count)
        self._next_block = blocks.stop
        self._computed_by |= dict.fromkeys(
            blocks, Computation(blocks, reads, solve, self.size_bytes(reads[0]))
        )
        return blocks

    def seconds(self, node: int, cost: Cost, reads: Sequence[int], solve: Solve | None) -> float:
        def prepare() -> Callable[[], object]:
            return partial(solve, np.array(self._arrays(reads))) if solve else tuple

        return float(self._program.seconds(cost, Phase.DECODE, np.array([node]), prepare)[0])

    def judge(self, goal: Goal, blocks: Sequence[int], then: Callable[[bool], None]) -> None:
        """Tells whether these data blocks meet the goal. If so, its block has their value from now on."""
        then(self._accept(goal, blocks))

    def error(self) -> float | None:
        """Of the answer, if there is one."""
        return self.arithmetic.error(self.answer) if self.arithmetic and self.answer is not None else None

    @property
    def answer(self) -> Floats | None:
        return self.decoded.get(self._program.plan.answer.block)

    def multiply_by(self, vector: Floats) -> None:
        """In place of the Plan's `b`."""
        assert self.arithmetic
        self.arithmetic = self.arithmetic.with_vector(vector, self._program.wiring.is_preloaded)

    def _accept(self, goal: Goal, blocks: Sequence[int]) -> bool:
        plan, arithmetic = self._program.plan, self.arithmetic
        _, used = self._ancestry(blocks)
        if arithmetic:
            check = arithmetic.check(goal, self.decoded)
            operands = self._arrays(goal.check) if goal.layout.finish else ()
            value = goal.layout.join(self._arrays(blocks), check.shape, operands)
            if not check.passes(value, ANSWER_LIMIT if goal is plan.answer else PART_LIMIT):
                return False
            self.decoded[goal.block] = value
        elif _are_too_few(used, goal, math.prod(plan.step_of(goal.block)[0].shape)):
            return False
        self.used[goal.block] = used
        return True

    def _ancestry(self, blocks: Iterable[int]) -> tuple[list[Computation], set[int]]:
        """The computations behind these blocks, earliest first, and the Plan's blocks behind those."""
        computations: set[Computation] = set()
        planned, fresh = set[int](), set(blocks)
        while fresh:
            computed = fresh & self._computed_by.keys()
            planned |= fresh - computed
            earlier = set(map(self._computed_by.__getitem__, computed)) - computations
            computations |= earlier
            fresh = set().union(*(computation.reads for computation in earlier))
        return sorted(computations, key=lambda computation: computation.blocks.start), planned

    def _arrays(self, blocks: Sequence[int]) -> list[Floats]:
        arithmetic = self.arithmetic
        assert arithmetic, "timing needs no arrays"
        computations, planned = self._ancestry(blocks)
        arrays = {block: arithmetic.value(block, self.decoded) for block in sorted(planned)}
        for computation in computations:
            stack = np.array([arrays[block] for block in computation.reads])
            arrays |= zip(computation.blocks, computation.solve(stack), strict=True)
        return [arrays[block] for block in blocks]


def _are_too_few(used: set[int], goal: Goal, entries: int) -> bool:
    """All that timing alone can check: no code gets more entries out of its results than they hold."""
    return len(used) * goal.entries < entries and used.issubset(goal.results.tolist())
