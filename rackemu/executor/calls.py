"""The functions that agents run on their blocks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rackemu.arrays import Floats
from rackemu.codes.blocks import Cutting
from rackemu.codes.check import Check, Probed
from rackemu.executor.orders import Made
from rackemu.plan.iteration import Rule


def operation(call: Callable[..., Floats], together: bool, cutting: Cutting, *inputs: Floats) -> Made:
    made = call(*cutting.arguments(inputs))
    # Dask would copy a strided block anew for each receiver, and transpose it too.
    return Made([one if one.flags.forc else one.copy("K") for one in (made if together else [made])])


def decode(solve: Callable[[Floats], Any], *results: Floats) -> Made:
    return Made(solve(np.array(results)))


def rest() -> Made:
    return Made([])


def probe(gram: bool, left: Floats) -> Made:
    return Made([Probed(left, gram)])


def prepare_check(left: Probed, right: Floats) -> Made:
    """Probes on the side of a vector would compute all of A x a second time."""
    return Made([Check(left, right)])


def judge(join: Callable[..., Floats], limit: float, count: int, check: Check, *inputs: Floats) -> Made:
    """`inputs` are `count` data blocks, then any operands. It reports the error of a block that passes."""
    joined = join(list(inputs[:count]), check.shape, inputs[count:])
    if not check.passes(joined, limit):
        return Made([])
    return Made([joined], check.estimated_error(joined))


def iterate(rule: Rule, product: int, b: Floats, *x_and_answer: Floats) -> Made:
    """The next x and the next round's vector; or with no answer yet, the first."""
    return Made(rule.after(product, x_and_answer[0], x_and_answer[1], b) if x_and_answer else rule.first(b))
