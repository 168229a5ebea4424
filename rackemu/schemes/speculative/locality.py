"""Tasks that wait for a worker and workers that wait for a task, each by where it is."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from enum import IntEnum
from itertools import chain

from rackemu.cluster import Cluster


class Reach(IntEnum):
    HOST = 1
    RACK = 2
    ANYWHERE = 3


class WaitingTasks:
    """A task stays in its other lists once it is taken, and is dropped there when its turn comes."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.tasks: set[int] = set()
        self._by_host: defaultdict[int, deque[int]] = defaultdict(deque)
        self._by_rack: defaultdict[int, deque[int]] = defaultdict(deque)
        self._anywhere: deque[int] = deque()

    def add(self, task: int, hosts: Iterable[int]) -> None:
        """`hosts` hold its inputs. The latest to be added is the first to be taken."""
        self.tasks.add(task)
        self._anywhere.appendleft(task)
        for host in hosts:
            self._by_host[host].appendleft(task)
            self._by_rack[self._cluster.host_racks[host]].appendleft(task)

    def take(
        self, worker: int, may_run: Callable[[int, int], bool], reach: Reach = Reach.ANYWHERE
    ) -> int | None:
        """One whose inputs are on the worker's host, or else in its rack, or else any."""
        if not self.tasks:
            return None
        host, rack = self._cluster.host_list[worker], self._cluster.rack_list[worker]
        for line in (self._by_host[host], self._by_rack[rack], self._anywhere)[:reach]:
            while line and line[0] not in self.tasks:
                line.popleft()
            for task in line:
                if task in self.tasks and may_run(task, worker):
                    self.tasks.remove(task)
                    return task
        return None


class IdleWorkers:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._all: OrderedDict[int, None] = OrderedDict()
        self._by_rack: defaultdict[int, OrderedDict[int, None]] = defaultdict(OrderedDict)

    def add(self, worker: int) -> None:
        self._all[worker] = self._by_rack[self._cluster.rack_list[worker]][worker] = None

    def discard(self, worker: int) -> None:
        self._all.pop(worker, None)
        self._by_rack[self._cluster.rack_list[worker]].pop(worker, None)

    def nearest(self, hosts: Collection[int]) -> Iterator[int]:
        """Those on these hosts, then in their racks, then all; and in each, who has waited longest."""
        cluster = self._cluster
        on_hosts = (node for host in hosts for node in cluster.host_nodes(host) if node in self._all)
        return chain(on_hosts, *(self._by_rack[cluster.host_racks[host]] for host in hosts), self._all)
