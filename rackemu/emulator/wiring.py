"""A Plan laid out in flat tables: who makes each block, and who waits for it."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rackemu.arrays import Ints
from rackemu.plan import Plan
from rackemu.plan.storage import Storage
from rackemu.timeline import Phase


class Wiring:
    """A *delivery* is one block at one host. Its *uses* are the operations and collectors there that read it.

    The tables are memoryviews: they index nearly as fast as lists, at a fraction of the memory.
    Counts, which each trial copies and counts down, are lists.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan, self.cluster, self.storage = plan, plan.cluster, Storage(plan)
        self.blocks = plan.first_blocks[-1]
        step_of = np.repeat(np.arange(len(plan.steps)), np.diff(plan.first_blocks))
        self._nodes = np.concatenate([step.nodes for step in plan.steps])
        phases = np.array([step.phase for step in plan.steps], np.int8)[step_of]
        is_operation = ~self.storage.preloaded
        is_operation[[post.goal.block for post in plan.posts]] = False

        self.node, self.step, self.phase = self._nodes.data, step_of.data, phases.data
        self.is_preloaded = self.storage.preloaded.data
        self.size_bytes = np.array([float(step.size_bytes) for step in plan.steps])[step_of].data
        self.is_slice = np.array([not step.cost.flops for step in plan.steps])[step_of].data
        place = np.arange(self.blocks) - np.array(plan.first_blocks)[step_of]
        self.turn = np.where(phases == Phase.ENCODE, place, 0).data
        """A node's encodings take turns, as a coded chunk of A is no use without one of B."""

        waiting = self._link_uses()
        self.input_counts: list[int] = waiting.tolist()
        self.use_counts: list[int] = np.diff(self.first_use).tolist()
        self.delivery_counts: list[int] = np.diff(self.first_delivery).tolist()
        self.ready_at_start: list[int] = np.flatnonzero((waiting == 0) & is_operation).tolist()

    def inputs(self, block: int) -> list[int]:
        step = self.step[block]
        sources: list[int] = self.plan.steps[step].inputs[block - self.plan.first_blocks[step]].tolist()
        return sources

    def delivery(self, block: int, node: int) -> int | None:
        """Its number, if the node's host reads the block."""
        first, end = self.first_delivery[block], self.first_delivery[block + 1]
        if first == end:
            return None
        host, hosts = self.cluster.host_list[node], self.host
        guess: int = first + host - hosts[first]  # right unless a host between is skipped
        if first <= guess < end and hosts[guess] == host:
            return guess
        found = bisect_left(hosts, host, first, end)
        return found if found < end and hosts[found] == host else None

    def blocks_at(self, nodes: Sequence[int]) -> list[int]:
        """Those that these nodes have to make."""
        order, first = self._by_node
        return [block for node in nodes for block in order[first[node] : first[node + 1]].tolist()]

    @cached_property
    def task_counts(self) -> list[int]:
        """By worker."""
        workers, nodes = self.cluster.workers, self._nodes[np.equal(self.phase, Phase.COMPUTE)]
        counts: list[int] = np.bincount(nodes, minlength=workers)[:workers].tolist()
        return counts

    @cached_property
    def _by_node(self) -> tuple[Ints, Ints]:
        order = np.argsort(self._nodes, kind="stable")
        order = order[~self.storage.preloaded[order]]
        return order, np.searchsorted(self._nodes[order], np.arange(self.cluster.nodes + 1))

    def _link_uses(self) -> Ints:
        """Gives the number of inputs that each operation waits for."""
        plan = self.plan
        readers = np.repeat(
            np.arange(self.blocks), np.array([s.inputs.shape[1] for s in plan.steps])[np.asarray(self.step)]
        )
        heard = [len(post.nodes) for post in plan.posts]
        block = np.concatenate(
            [*(s.inputs.ravel() for s in plan.steps), *(p.goal.results for p in plan.posts)]
        )
        node = np.concatenate([self._nodes[readers], *(post.nodes for post in plan.posts)])
        reader = np.append(readers, np.repeat(np.arange(len(heard)), heard))
        index = np.concatenate([np.zeros_like(readers), *map(np.arange, heard)])

        live = np.flatnonzero(~self.storage.preloaded[block])
        order = live[np.argsort((block * self.cluster.nodes + node)[live], kind="stable")]
        block, node = block[order], node[order]
        host = self.cluster.host_of[node]
        starts = np.flatnonzero(np.append(True, (block[1:] != block[:-1]) | (host[1:] != host[:-1])))
        self.is_collector = (order >= len(readers)).data
        """By use. A collector's `reader` is its place in the Plan's posts, and it is told the `index`."""
        self.reader, self.index = reader[order].data, index[order].data
        self.first_use = np.append(starts, len(order)).data
        self.host, self.receiver = host[starts].data, node[starts].data
        """By delivery. The receiver is the first node of the host that reads it."""
        self.first_delivery = np.searchsorted(block[starts], np.arange(self.blocks + 1)).data
        return np.bincount(readers[live[live < len(readers)]], minlength=self.blocks)
