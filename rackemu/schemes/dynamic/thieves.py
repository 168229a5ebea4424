"""The idle workers, and which of them suit an owner's tasks."""

from collections import defaultdict
from collections.abc import Sequence
from heapq import nsmallest

from rackemu.schemes.dealing import Deal

_CANDIDATES = 2


class Thieves:
    def __init__(self, deal: Deal, task_s: Sequence[float]) -> None:
        """`task_s` is each worker's time for a task, kept current by the caller. The quickest go first."""
        self._deal, self._cluster, self._task_s = deal, deal.plan.cluster, task_s
        self._idle: dict[int, None] = {}
        self._on_host: dict[int, dict[int, None]] = {}
        self._helpers: dict[int, set[int]] = {}
        """By owner: the hosts that hold an input of one of its tasks."""
        self._lines: dict[int | None, list[int]] = {}
        """By rack, and all together; the quickest last."""

    def __bool__(self) -> bool:
        return bool(self._idle)

    def __contains__(self, worker: int) -> bool:
        return worker in self._idle

    def add(self, worker: int) -> None:
        self._idle[worker] = self._on_host.setdefault(self._cluster.host_list[worker], {})[worker] = None

    def remove(self, worker: int) -> None:
        host = self._cluster.host_list[worker]
        del self._idle[worker], self._on_host[host][worker]
        if not self._on_host[host]:
            del self._on_host[host]

    def note_help(self, worker: int, owner: int) -> None:
        """It goes to work for this owner, and so will have inputs that serve more of its tasks."""
        if self._deal.shares_inputs:
            self._helpers_of(owner).add(self._cluster.host_list[worker])

    def line_up(self) -> None:
        """Before a round of decisions."""
        self._lines = {}

    def holding_inputs_of(self, owner: int, tasks: Sequence[int]) -> list[int]:
        """The quickest that have an input of these tasks, or else of any task of the owner."""
        if self._deal.has_copies and not self._deal.shares_inputs:
            helpers = set().union(*map(self._deal.local_hosts, tasks))
        else:
            helpers = self._helpers_of(owner)
        hosts = sorted(self._on_host.keys() & helpers)
        workers = (worker for host in hosts for worker in self._on_host[host])
        return nsmallest(_CANDIDATES, workers, key=self._task_s.__getitem__)

    def near(self, owner: int) -> list[int]:
        """The quickest in the owner's rack, and the quickest of all, other than the owner itself."""
        if not self._lines:
            lines: defaultdict[int | None, list[int]] = defaultdict(list)
            lines[None] = sorted(self._idle, key=self._task_s.__getitem__)[::-1]
            for worker in lines[None]:
                lines[self._cluster.rack_list[worker]].append(worker)
            self._lines = lines
        found = []
        for line in (self._lines[self._cluster.rack_list[owner]], self._lines[None]):
            while line and line[-1] not in self._idle:
                line.pop()
            found += next(
                ([worker] for worker in reversed(line) if worker != owner and worker in self._idle), []
            )
        return list(dict.fromkeys(found))

    def _helpers_of(self, owner: int) -> set[int]:
        if owner not in self._helpers:
            deal = self._deal
            blocks = {block for task in deal.tasks_of[owner] for block in deal.inputs[task]}
            hosts = set().union(*map(deal.storage.holders, blocks))
            self._helpers[owner] = hosts or {self._cluster.host_list[owner]}
        return self._helpers[owner]
