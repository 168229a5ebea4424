"""A Plan laid out in flat arrays, with nominal times, ready to be run many times."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from rackemu.arrays import Bools, Floats, Ints
from rackemu.cluster.keys import MEASURED
from rackemu.codes.blocks import multiply
from rackemu.emulator.arithmetic import Arithmetic
from rackemu.emulator.stopwatch import Prepare, Stopwatch
from rackemu.network.multicast import Strategy
from rackemu.plan import Cost, Plan
from rackemu.timeline import Phase


class Program:
    """A *delivery* is one block at one node. Its *uses* are the operations and collectors there that read it.

    The tables are memoryviews: they index nearly as fast as lists, at a fraction of the memory.
    Counts, which each trial copies and counts down, are lists.
    """

    def __init__(
        self, plan: Plan, multicast: Strategy, arithmetic: Arithmetic | None, stopwatch: Stopwatch
    ) -> None:
        self.plan, self.cluster, self.multicast = plan, plan.cluster, multicast
        self.arithmetic, self.stopwatch = arithmetic, stopwatch
        self._fastest_speed = plan.cluster.speeds[: plan.cluster.workers].max()
        self.blocks = plan.first_blocks[-1]
        step_of = np.repeat(np.arange(len(plan.steps)), np.diff(plan.first_blocks))
        self.nodes = np.concatenate([step.nodes for step in plan.steps])
        phases = np.array([step.phase for step in plan.steps], np.int8)[step_of]
        self.stored = self._stored()
        """Blocks that are wherever they are needed before the clock starts."""

        self.node, self.step, self.phase = self.nodes.data, step_of.data, phases.data
        self.size_bytes = np.array([float(step.size_bytes) for step in plan.steps])[step_of].data
        self.is_slice = np.array([not step.cost.flops for step in plan.steps])[step_of].data
        self.nominal_s = np.concatenate(list(map(self._step_seconds, range(len(plan.steps))))).data
        place = np.arange(self.blocks) - np.array(plan.first_blocks)[step_of]
        self.turn = np.where(phases == Phase.ENCODE, place, 0).data
        """A node's encodings take turns, as a coded chunk of A is no use without one of B."""
        self.task_of = np.full(self.cluster.nodes, -1)
        self.task_of[self.nodes[phases == Phase.COMPUTE]] = np.flatnonzero(phases == Phase.COMPUTE)

        waiting = self._link_uses()
        self.input_counts: list[int] = waiting.tolist()
        self.use_counts: list[int] = np.diff(self.first_use).tolist()
        self.delivery_counts: list[int] = np.diff(self.first_delivery).tolist()
        promised = np.zeros(self.blocks, bool)
        promised[[post.goal.block for post in plan.posts]] = True
        self.ready_at_start: list[int] = np.flatnonzero((waiting == 0) & ~self.stored & ~promised).tolist()

    def inputs(self, block: int) -> list[int]:
        step = self.step[block]
        sources: list[int] = self.plan.steps[step].inputs[block - self.plan.first_blocks[step]].tolist()
        return sources

    def blocks_at(self, nodes: Sequence[int]) -> list[int]:
        order, first = self._by_node
        return [block for node in nodes for block in order[first[node] : first[node + 1]].tolist()]

    @cached_property
    def _by_node(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.nodes, kind="stable")
        order = order[~self.stored[order]]
        return order, np.searchsorted(self.nodes[order], np.arange(self.cluster.nodes + 1))

    def delivery(self, block: int, node: int) -> int:
        """Its number, for a node that reads the block."""
        first, last = self.first_delivery[block], self.first_delivery[block + 1] - 1
        if first == last:
            return first
        guess = first + node - self.receiver[first]  # right unless a node between is skipped
        if guess <= last and self.receiver[guess] == node:
            return guess
        return bisect_left(self.receiver, node, first, last)

    def seconds(self, cost: Cost, phase: Phase, nodes: Ints, prepare: Prepare, operations: int = 1) -> Floats:
        """An operation's nominal time on each of these nodes."""
        job, cluster = self.plan.job, self.cluster
        speeds = cluster.speeds[nodes]
        if not cost.flops:
            return np.zeros(len(nodes))
        if phase is Phase.COMPUTE and job.work is not None:
            share = cost.flops / (2.0 * job.rows * job.depth * job.columns)
            fastest = self._fastest_speed
            return (
                job.work
                * share
                * (fastest / speeds if fastest not in (MEASURED, np.inf) else np.ones(len(nodes)))
            )
        measured = speeds == MEASURED
        seconds = np.maximum(
            cost.flops / np.where(measured, 1, speeds), cost.touched_bytes / cluster.keys.memory
        )
        if measured.any():
            watch, for_real = self.stopwatch, job.arithmetic == "full"
            seconds[measured] = (
                watch.measured(cost, prepare, operations) if for_real else watch.estimated(cost)
            )
        return seconds

    def prepare(self, block: int) -> Callable[[], object]:
        """The call that makes a block; for the answer, the one that makes it with no scheme."""
        assert self.arithmetic, "only real calls are timed"
        if block == self.plan.answer.block:
            return partial(multiply, *(self.arithmetic.value(side, {}) for side in self.plan.answer.operands))
        return self.arithmetic.call(block, {})

    def _step_seconds(self, index: int) -> Floats:
        step, first = self.plan.steps[index], self.plan.first_blocks[index]
        if not step.cost.flops or self.stored[first : first + len(step.nodes)].all():
            return np.zeros(len(step.nodes))
        operations = len(step.nodes) if step.together else 1
        return self.seconds(step.cost, step.phase, step.nodes, partial(self.prepare, first), operations)

    def _stored(self) -> Bools:
        plan, stored = self.plan, np.zeros(self.blocks, bool)
        stored[[plan.a, plan.b]] = plan.job.preloaded != "none", plan.job.preloaded == "all"
        for step, first in zip(plan.steps, plan.first_blocks):
            if step.phase is Phase.ENCODE and step.inputs.size:
                stored[first : first + len(step.nodes)] = stored[step.inputs].all(axis=1)
        return stored

    def _link_uses(self) -> Ints:
        """A use is an operation's number, or ~n for the n-th collector, which is told the use's `index`.

        Gives the number of inputs that each operation waits for.
        """
        plan = self.plan
        readers = np.repeat(
            np.arange(self.blocks), np.array([s.inputs.shape[1] for s in plan.steps])[np.asarray(self.step)]
        )
        heard = [len(post.nodes) for post in plan.posts]
        block = np.concatenate(
            [*(s.inputs.ravel() for s in plan.steps), *(p.goal.results for p in plan.posts)]
        )
        node = np.concatenate([self.nodes[readers], *(post.nodes for post in plan.posts)])
        use = np.append(readers, np.repeat(~np.arange(len(heard)), heard))
        index = np.concatenate([np.zeros_like(readers), *map(np.arange, heard)])

        live = np.flatnonzero(~self.stored[block])
        order = live[np.argsort((block * self.cluster.nodes + node)[live], kind="stable")]
        block, node = block[order], node[order]
        starts = np.flatnonzero(np.append(True, (block[1:] != block[:-1]) | (node[1:] != node[:-1])))
        self.use, self.index = use[order].data, index[order].data
        self.first_use = np.append(starts, len(order)).data
        self.receiver = node[starts].data
        self.first_delivery = np.searchsorted(block[starts], np.arange(self.blocks + 1)).data
        return np.bincount(readers[live[live < len(readers)]], minlength=self.blocks)
