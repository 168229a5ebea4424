"""The real values of a Plan's blocks: computed when a decode first needs them, then kept for all trials."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from rackemu.arrays import Floats
from rackemu.codes.check import Check, Probed, true_error
from rackemu.emulator.operands import Operands
from rackemu.emulator.stopwatch import one_blas_thread
from rackemu.plan import Goal, Plan, Step
from rackemu.plan.goal import Gram


class Arithmetic:
    def __init__(self, plan: Plan, operands: Operands, stored: "Stored | None" = None) -> None:
        self._plan, self._operands, self._stored = plan, operands, stored
        self._values = {plan.a: operands.a, plan.b: operands.b}
        self._stacks: dict[Hashable, Floats] = {}
        self._arguments: dict[Hashable, list[Floats]] = {}
        self._checks: dict[int, Check] = {}
        self._is_whole = False

    def with_vector(self, vector: Floats, is_preloaded: Sequence[int]) -> "Arithmetic":
        """For another round with the same matrix, whose chunks are not made again."""
        return Arithmetic(self._plan, Operands(self._operands.a, vector), Stored(self, is_preloaded))

    def value(self, block: int, decoded: Mapping[int, Floats]) -> Floats:
        """`decoded` holds the blocks that this trial's collectors have made."""
        if block in decoded:
            return decoded[block]
        if self._stored and self._stored.is_preloaded[block]:
            return self._stored.arithmetic.value(block, decoded)
        if block not in self._values:
            step, place = self._plan.step_of(block)
            if not step.together:
                self._values[block] = self.call(block, decoded)()
            else:
                if (key := _stack_key(step)) not in self._stacks:
                    self._stacks[key] = self.call(block, decoded)()
                self._values[block] = self._stacks[key][place]
        return self._values[block]

    def compute_all(self) -> None:
        """Every block that the Plan makes from the operands alone."""
        if not self._is_whole:
            with one_blas_thread():
                for step, first in zip(self._plan.steps, self._plan.first_blocks):
                    for block, inputs in enumerate(step.inputs.tolist() if step.call else (), first):
                        if all(source in self._values for source in inputs):
                            self.value(block, {})
            self._is_whole = True

    def call(self, block: int, decoded: Mapping[int, Floats]) -> Callable[[], Floats]:
        """The numpy call that makes a block, with its inputs ready."""
        step, place = self._plan.step_of(block)
        assert step.call, "only a collector makes this block"
        sources = step.inputs[place].tolist()
        if (arguments := self._arguments.get(key := (step.cutting, *sources))) is None:
            # Cutting and padding are free, so they are left out of the call, which may be timed.
            arguments = step.cutting.arguments([self.value(source, decoded) for source in sources])
            if step.parts:
                self._arguments[key] = arguments
        return partial(step.call, *arguments)

    def check(self, goal: Goal, decoded: Mapping[int, Floats]) -> Check:
        if goal.block not in self._checks:
            left, right = (self.value(block, decoded) for block in goal.check)
            owner = self._stored.arithmetic if self._stored else self
            self._checks[goal.block] = Check(owner._gram if isinstance(goal.check, Gram) else left, right)
        return self._checks[goal.block]

    def error(self, answer: Floats) -> float:
        if isinstance(self._plan.answer.check, Gram):
            return self.check(self._plan.answer, {}).estimated_error(answer)
        return true_error(answer, self._operands.product, self._operands.product_norm)

    @cached_property
    def _gram(self) -> Probed:
        return Probed(self._operands.a, gram=True)


class Stored(NamedTuple):
    """Where the values of the preloaded blocks are."""

    arithmetic: Arithmetic
    is_preloaded: Sequence[int]


def kept_bytes(plan: Plan) -> float:
    """The most that a Plan's values take at full size, besides the operands."""
    sizes = {
        _stack_key(step) if step.together else index: len(step.nodes) * step.size_bytes
        for index, step in enumerate(plan.steps[2:])
        if not _is_view(plan, step)
    }
    return sum(sizes.values()) + plan.code_bytes + plan.scratch_bytes


def _is_view(plan: Plan, step: Step) -> bool:
    """A cut that needs no padding copies nothing."""
    if not step.is_cut:
        return False
    return len(step.nodes) * step.shape[step.axis] == plan.step_of(step.inputs[0, 0])[0].shape[step.axis]


def _stack_key(step: Step) -> Hashable:
    return step.call, step.cutting, *step.inputs[0].tolist()
