"""What a Plan keeps on the workers' hosts, and which of it is there before the clock starts."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from rackemu.arrays import Bools, Ints
from rackemu.plan.plan import Plan
from rackemu.timeline import Phase


class Storage:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._cluster, blocks = plan, plan.cluster, plan.first_blocks[-1]
        self.preloaded: Bools = np.zeros(blocks, bool)
        """By block: whether it is wherever the Plan reads it before the clock starts."""
        is_uncoded, self._counts = np.zeros((2, blocks), bool)
        self.preloaded[[plan.a, plan.b]] = plan.job.preloaded != "none", plan.job.preloaded == "all"
        is_uncoded[[plan.a, plan.b]] = True
        self._counts[[plan.a, plan.b]] = True, plan.job.kind == "matmul"  # x is a question, not data
        for step, first in zip(plan.steps, plan.first_blocks):
            if step.phase is Phase.ENCODE and step.inputs.size:
                made = slice(first, first + len(step.nodes))
                self.preloaded[made] = self.preloaded[step.inputs].all(axis=1)
                self._counts[made] = self._counts[step.inputs].all(axis=1)
                if step.is_cut:
                    is_uncoded[made] = is_uncoded[step.inputs].all(axis=1)
        self._is_replicated = self.preloaded & is_uncoded
        self._holders: dict[int, dict[int, None]] = {}

    def holders(self, block: int) -> Collection[int]:
        """The workers' hosts that have a block or are to get it: those in the Plan, then replicas."""
        if block not in self._holders:
            first, hosts = self._readers
            readers = hosts[first[block] : first[block + 1]].tolist()
            self._holders[block] = self._with_replicas(block, readers) if readers else {}
        return self._holders[block]

    def held_bytes(self) -> float:
        """Of the matrices' chunks, coded or not, on all the workers' hosts together."""
        plan, copies = self._plan, np.diff(self._readers[0])
        is_replicated = self._is_replicated & (copies > 0)
        copies[is_replicated] = np.maximum(copies[is_replicated], plan.job.replicas)
        sizes = np.repeat([float(step.size_bytes) for step in plan.steps], np.diff(plan.first_blocks))
        return float((copies * sizes)[self._counts].sum())

    def ratio(self) -> float:
        return self.held_bytes() / self.matrix_bytes()

    def matrix_bytes(self) -> float:
        """What one copy of the same matrices takes."""
        plan = self._plan
        return float(sum(plan.steps[block].size_bytes for block in (plan.a, plan.b) if self._counts[block]))

    @cached_property
    def _readers(self) -> tuple[Ints, Ints]:
        """Where each block's run begins, in a list of the workers' hosts that read it or keep a spare."""
        cluster, steps = self._cluster, self._plan.steps
        spares, keepers = self._plan.spare_copies
        blocks = np.concatenate([*(step.inputs.ravel() for step in steps), spares])
        hosts = cluster.host_of[
            np.concatenate([*(step.nodes.repeat(step.inputs.shape[1]) for step in steps), keepers])
        ]
        pairs = np.sort((blocks * cluster.hosts + hosts)[hosts < cluster.hosts])
        blocks, hosts = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], cluster.hosts)
        return np.searchsorted(blocks, np.arange(len(self.preloaded) + 1)), hosts

    @cached_property
    def _first_hosts(self) -> list[int]:
        """By rack."""
        return [0, *np.cumsum(self._cluster.rack_hosts).tolist()]

    @cached_property
    def _turns(self) -> Ints:
        """By block: how many earlier ones that need replicas have the same first reader."""
        first, hosts = self._readers
        readers = np.diff(first)
        read = np.flatnonzero(self._is_replicated & (readers > 0) & (readers < self._plan.job.replicas))
        order = read[np.argsort(hosts[first[read]], kind="stable")]
        owners, turns = hosts[first[order]], np.zeros(len(self.preloaded), np.int64)
        turns[order] = np.arange(len(order)) - np.searchsorted(owners, owners)
        return turns

    def _with_replicas(self, block: int, readers: list[int]) -> dict[int, None]:
        """As in HDFS, they go to another rack. One host's chunks are scattered, so that many can help it."""
        cluster, replicas, owner = self._cluster, self._plan.job.replicas, readers[0]
        if len(readers) >= replicas or not self._is_replicated[block]:
            return dict.fromkeys(readers)
        rack = cluster.host_racks[owner]
        begin, end = self._first_hosts[rack : rack + 2] if cluster.racks > 1 else (owner, owner + 1)
        elsewhere = cluster.hosts - (end - begin)
        offset = owner - begin + int(self._turns[block]) * (replicas - 1)
        holders = dict.fromkeys(readers)
        for step in range(cluster.hosts):
            # Once round the other racks' hosts, and only then through the owner's.
            place = (offset + step) % elsewhere if step < elsewhere else step
            holders[(end + place) % cluster.hosts] = None
            if len(holders) == replicas:
                break
        return holders
