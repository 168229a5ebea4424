"""A Plan: which node makes which block from which. The sends follow from that."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from rackemu import limits
from rackemu.arrays import Floats, Ints
from rackemu.cluster import Cluster
from rackemu.codes import blocks
from rackemu.codes.decoder import ENTRY_BYTES, FREE, Cost, Decoder, encoding_cost, product_cost
from rackemu.codes.gradient import weighted_gradient
from rackemu.errors import InputError
from rackemu.plan.collector import Collector, Site
from rackemu.plan.gather import Gather
from rackemu.plan.goal import Finish, Goal, Gram, Layout, Product
from rackemu.plan.job import Job
from rackemu.timeline import Phase

Many = int | Sequence[int] | Ints
"""One number for all operations, or one each."""


@dataclass(frozen=True)
class Step:
    """Alike operations. Each makes one block, and a block's number is its operation's."""

    phase: Phase
    nodes: Ints
    inputs: Ints
    """[operation, input]"""
    shape: tuple[int, int]
    cost: Cost
    """Of one operation."""
    call: Callable[..., Floats] | None
    """From the inputs' values to the block's. It must work at any size, for scaled arithmetic."""
    together: bool = False
    """The operations have the same inputs, and one call gives the stack of all their blocks."""
    entry_bytes: float = ENTRY_BYTES
    parts: int = 0
    """If given, the call gets its one input as a stack of this many chunks."""
    axis: int = 0
    """Along which they are cut: 0 for rows, and 1 for the inner dimension."""

    @property
    def cutting(self) -> blocks.Cutting:
        return blocks.Cutting(self.parts, self.axis)

    @property
    def is_cut(self) -> bool:
        return self.together and not self.cost.flops

    @property
    def size_bytes(self) -> float:
        return self.shape[0] * self.shape[1] * self.entry_bytes


class Post(NamedTuple):
    """A collector, and the nodes at which it hears of each result."""

    goal: Goal
    nodes: Ints
    collector: Callable[[Site, Goal], Collector]


class ResultGrid(NamedTuple):
    """The last collector's results as the cells of a grid, for the viewer."""

    n: tuple[int, ...]
    k: tuple[int, ...]
    """The data fills a corner of this shape."""
    follower: Callable[[], Callable[[int], Sequence[int]]]
    """Made for each trial. It takes a cell that arrives, and gives those that are known from then on."""


class Plan:
    """A scheme fills this in. Blocks `a` and `b` start at the master.

    Both hold their vectors as rows, so the job is `a @ b.T` whatever its kind, and for A x, `b` has one row.
    A block goes to every node that reads it, as one multicast.
    """

    a, b = 0, 1

    def __init__(self, job: Job, cluster: Cluster, wants_gradient: bool = False) -> None:
        self.job, self.cluster = job, cluster
        self.wants_gradient = wants_gradient
        """Whether the job is a.T @ a @ b.T instead: a whole iteration of least squares."""
        self.steps: list[Step] = []
        self.first_blocks = [0]
        self.posts: list[Post] = []
        self.notes: list[str] = []
        """Sentences for the output."""
        self.grid: ResultGrid | None = None
        self.spare_copies: tuple[Ints, Ints] = np.zeros(0, np.int64), np.zeros(0, np.int64)
        """Preloaded blocks, and for each a worker whose host keeps a copy that no planned task reads."""
        self.needs_arithmetic = False
        """Whether results that are decodable can still fail the check, so that timing alone flatters it."""
        self.unplanned_reads = 0
        """Roughly how many blocks its collectors move besides. The tuner's budget counts them."""
        self.code_bytes = 0.0
        """Memory that the code's own matrices take when the arithmetic is real."""
        self.scratch_bytes = 0.0
        """Memory that its calls pass through at full size, where that is more than a copy of the operands."""
        self._reads = 0
        for rows in (job.rows, job.columns):
            self.add(
                Step(Phase.ENCODE, _each(cluster.master, 1), _inputs([], 1), (rows, job.depth), FREE, None)
            )

    @property
    def answer(self) -> Goal:
        return self.posts[-1].goal

    @property
    def reads(self) -> int:
        """The blocks that its operations and collectors read. A trial's time and memory grow with this."""
        return self._reads + sum(len(post.nodes) for post in self.posts)

    @property
    def redundancy(self) -> float:
        """N/K: all the tasks together, over the job."""
        work: dict[int, Fraction] = {}
        for goal in (post.goal for post in self.posts):
            parts = [work[block] for block in goal.results.tolist() if block in work]
            work[goal.block] = goal.share * (len(goal.results) - len(parts) + sum(parts))
        return float(work[self.answer.block])

    @property
    def workers(self) -> int:
        """Those that have a task."""
        busy = np.zeros(self.cluster.nodes, bool)
        for step in self.steps:
            if step.phase is Phase.COMPUTE:
                busy[step.nodes] = True
        return int(busy.sum())

    def nodes_of(self, blocks: Ints) -> Ints:
        """Where each is made."""
        nodes: Ints = np.concatenate([step.nodes for step in self.steps])[blocks]
        return nodes

    def step_of(self, block: int) -> tuple[Step, int]:
        """The step that makes a block, and the block's place in it."""
        index = bisect_right(self.first_blocks, block) - 1
        return self.steps[index], block - self.first_blocks[index]

    def add(self, step: Step) -> Ints:
        first = self.first_blocks[-1]
        self._reads += step.inputs.size
        if self._reads > limits.TRANSFERS:
            raise InputError(f"its operations read more than the limit of {limits.TRANSFERS:,} blocks")
        if len(step.nodes):
            if not 0 <= step.nodes.min() <= step.nodes.max() < self.cluster.nodes:
                raise InputError(f"it places work outside the cluster's nodes, 0 to {self.cluster.master}")
            self.steps.append(step)
            self.first_blocks.append(first + len(step.nodes))
        return np.arange(first, first + len(step.nodes))

    def cut(self, block: int, parts: int, node: int | None = None, axis: int = 0) -> Ints:
        """A block's rows, or along axis 1 its columns, as equal chunks padded with zeros. This is free."""
        return self._from_parts(block, parts, axis, parts, np.asarray, FREE, node)

    def encode(
        self,
        block: int,
        parts: int,
        count: int,
        call: Callable[[Floats], Floats],
        terms: int | None = None,
        node: int | None = None,
        reads: int | None = None,
        axis: int = 0,
    ) -> Ints:
        """`count` coded chunks, which `call` makes from the stack of a block's `parts` along `axis`.

        Each is charged as a weighted sum of `terms` chunks, and the call as reading `reads`. Both default
        to `parts`.
        """
        rows, depth = self.chunk_shape(block, parts, axis)
        label = f"encode {count} of {parts}x{rows}x{depth}"
        cost = encoding_cost(label, count, terms or parts, reads or parts, rows * depth)
        return self._from_parts(block, parts, axis, count, call, cost, node)

    def chunk_shape(self, block: int, parts: int, axis: int = 0) -> tuple[int, int]:
        if axis not in (0, 1):
            raise InputError(
                f"axis = {axis}, but a block is cut along 0, its rows, or 1, the inner dimension"
            )
        rows, depth = self.step_of(block)[0].shape
        return (rows, blocks.part_rows(depth, parts)) if axis else (blocks.part_rows(rows, parts), depth)

    def multiply(self, workers: Many, left: Many, right: Many) -> Ints:
        """A task for each entry of `workers`: the product of two chunks. A worker does its tasks in order."""
        return self.add(self.tasks(workers, left, right))

    def tasks(self, workers: Many, left: Many, right: Many) -> Step:
        """The step that `multiply` adds, for a scheme that wants to alter it first."""
        nodes = np.atleast_1d(workers)
        if not len(nodes) or nodes.max() >= self.cluster.workers:
            raise InputError(f"tasks must run on workers, numbered 0 to {self.cluster.workers - 1}")
        inputs = _inputs([left, right], len(nodes))
        (rows, depth), (columns, _) = (self.step_of(block)[0].shape for block in inputs[0])
        cost = product_cost(rows, depth, columns)
        return Step(Phase.COMPUTE, nodes, inputs, (rows, columns), cost, blocks.multiply)

    def gradients(self, workers: Ints, chunks: Ints, vector: Many, weights: Sequence[float] = (1.0,)) -> Ints:
        """A task for each worker: the weighted sum of its chunks' gradients. `chunks` is [worker, weight]."""
        rows, depth = self.step_of(chunks[0, 0])[0].shape
        entries = len(weights) * rows * depth  # each is passed over twice
        cost = Cost(f"gradient of {len(weights)}x{rows}x{depth}", 4.0 * entries, 2.0 * ENTRY_BYTES * entries)
        inputs = _inputs([*chunks.T, vector], len(workers))
        return self.add(
            Step(Phase.COMPUTE, workers, inputs, (depth, 1), cost, partial(weighted_gradient, weights))
        )

    def gather(
        self, results: Ints, split: tuple[int, int], decoder: Callable[[], Decoder], patience: int = 1
    ) -> int:
        """The master decodes the answer's `split` blocks as soon as the decoder can."""
        return self.collect(results, split, partial(Gather, decoder=decoder, patience=patience))

    def collect(
        self,
        results: Ints,
        split: tuple[int, int],
        collector: Callable[[Site, Goal], Collector],
        node: int | None = None,
        operands: tuple[int, int] = (a, b),
        heard_at: Many | None = None,
        share: Fraction | float | None = None,
        finish: Finish | None = None,
        gram: bool = False,
    ) -> int:
        """The block that a collector at `node` promises, the product of `operands`. The last is the job's.

        A result is by default one block's `share` of the work. With `gram`, the product is a.T @ a @ b.T.
        """
        node = self.cluster.master if node is None else node
        (rows, depth), (columns, _) = (self.step_of(block)[0].shape for block in operands)
        rows, check = (depth, Gram(*operands)) if gram else (rows, Product(*operands))
        block = int(
            self.add(Step(Phase.DECODE, _each(node, 1), _inputs([], 1), (rows, columns), FREE, None))[0]
        )
        shape = self.step_of(results[0])[0].shape
        layout = Layout(split, finish)
        share = Fraction(share) if share else Fraction(1, layout.blocks)
        goal = Goal(block, node, np.asarray(results), shape[0] * shape[1], layout, share, check)
        self.posts.append(Post(goal, _each(node if heard_at is None else heard_at, len(results)), collector))
        return block

    def _from_parts(
        self,
        block: int,
        parts: int,
        axis: int,
        count: int,
        call: Callable[[Floats], Floats],
        cost: Cost,
        node: int | None,
    ) -> Ints:
        nodes, inputs = _each(self.cluster.master if node is None else node, count), _inputs([block], count)
        shape = self.chunk_shape(block, parts, axis)
        return self.add(
            Step(Phase.ENCODE, nodes, inputs, shape, cost, call, together=True, parts=parts, axis=axis)
        )


def _each(values: Many, count: int) -> Ints:
    return np.full(count, values, np.int64)


def _inputs(columns: list[Many], count: int) -> Ints:
    inputs = np.empty((count, len(columns)), np.int64)
    for place, column in enumerate(columns):
        inputs[:, place] = column
    return inputs
