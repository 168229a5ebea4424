"""Tasks with no code, and whether to cut their inner dimension. They go part by part, then row by row."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial

import numpy as np

from rackemu.arrays import Floats, Ints
from rackemu.codes.blocks import cut, part_rows
from rackemu.codes.decoder import FREE
from rackemu.plan import Collector, CopiesDecoder, Goal, Job, Phase, Plan, Site
from rackemu.plan.plan import Step
from rackemu.schemes.placement import MOST_IDLE, best_split
from rackemu.schemes.space import Split

_FEWEST_TASKS = 3
"""Two tasks make no grid, so nearly any job would pass for one with a long inner dimension."""


def add_tasks(plan: Plan, workers: Ints, split: Split, parts: int, copies: int = 1) -> Ints:
    """Each reads one chunk of A and one of B. They are all there `copies` times over."""
    left, right = (_chunks(plan, block, rows, parts) for block, rows in zip((plan.a, plan.b), split))
    part, row, column = np.unravel_index(np.arange(parts * math.prod(split)), (parts, *split))
    left, right = np.tile(left[part, row], copies), np.tile(right[part, column], copies)
    if plan.wants_gradient:
        return plan.gradients(workers, left[:, None], right)
    return plan.multiply(workers, left, right)


def collect_tasks(
    plan: Plan, results: Ints, split: Split, tasks: int, collector: Callable[[Site, Goal], Collector]
) -> None:
    """The gradients of all the chunks add up to one block."""
    layout = (1, 1) if plan.wants_gradient else split
    plan.collect(results, layout, collector, share=Fraction(1, tasks), gram=plan.wants_gradient)


def decoder_of(goal: Goal, tasks: int) -> CopiesDecoder:
    return CopiesDecoder(tasks, tasks // goal.layout.blocks)


def _chunks(plan: Plan, block: int, rows: int, parts: int) -> Ints:
    """[part, chunk of rows]"""
    if parts == 1:
        return plan.cut(block, rows)[None]
    if rows == 1:
        return plan.cut(block, parts, axis=1)[:, None]
    shape = plan.chunk_shape(block, rows)[0], plan.chunk_shape(block, parts, axis=1)[1]
    nodes, inputs = np.full(parts * rows, plan.cluster.master), np.full((parts * rows, 1), block)
    call = partial(_cut_each, rows)
    step = Step(Phase.ENCODE, nodes, inputs, shape, FREE, call, together=True, parts=parts, axis=1)
    return plan.add(step).reshape(parts, rows)


def _cut_each(rows: int, parts: Floats) -> Floats:
    return np.concatenate([cut(part, rows) for part in parts])


def cuts_inner(plan: Plan) -> bool:
    return any(step.axis and step.parts > 1 for step in plan.steps)


def moved_entries(job: Job, split: Split, parts: int = 1, preloaded: str = "none") -> int:
    """What a task is sent, and returns."""
    rows, columns = part_rows(job.rows, split[0]), part_rows(job.columns, split[1])
    sent_rows = {"none": rows + columns, "a": columns, "all": 0}[preloaded]
    return sent_rows * part_rows(job.depth, parts) + rows * columns


def inner_moves_less(job: Job, parts: int, tasks: int) -> bool:
    """Whether a task moves less with only the inner dimension cut, than with only rows and columns."""
    moved = partial(moved_entries, job, preloaded=job.preloaded)
    return moved((1, 1), parts) < moved(best_split(job, tasks))


def best_inner_parts(job: Job, tasks: int) -> int | None:
    """Those with which a task moves least. None unless the inner cut pays even by itself.

    Short of that, a few parts still save a worker some bytes, but each adds an answer's to the master's link.
    """
    if tasks < _FEWEST_TASKS or not inner_moves_less(job, tasks, tasks):
        return None
    counts = (tasks // blocks for blocks in range(1, math.isqrt(tasks) + 1))
    return min(
        (parts for parts in counts if tasks % parts <= MOST_IDLE * tasks),
        key=lambda parts: moved_entries(job, best_split(job, tasks // parts), parts, job.preloaded),
    )
