"""Which Dask worker plays which of a scenario's hosts."""

from collections.abc import Sequence

from rackemu.cluster import Cluster
from rackemu.errors import InputError
from rackemu.executor.worker import Worker
from rackemu.names import counted


class Seats:
    """The workers' hosts come first, then the submasters and the master if there are enough for them all.

    Otherwise those roles go to workers that answer: a submaster to the last in its rack, the master to the
    last of all.
    """

    def __init__(self, cluster: Cluster, workers: Sequence[Worker], may_fold: bool = False) -> None:
        """With `may_fold`, too few Dask workers each play several hosts."""
        self._cluster = cluster
        if len(workers) >= cluster.workers:  # a host is played by the Dask worker of its first slot
            places, taken = [cluster.host_nodes(host)[0] for host in range(cluster.hosts)], cluster.workers
        elif len(workers) >= cluster.hosts or may_fold:
            places, taken = [host % len(workers) for host in range(cluster.hosts)], cluster.hosts
        else:
            noun = "worker" if cluster.hosts == cluster.workers else "host"
            raise InputError(
                f"the scenario has {counted(cluster.hosts, noun)}, but Dask has {len(workers):,}; "
                "start more, or set cluster.racks and cluster.workers to fewer"
            )
        self.by_host = [workers[place] for place in places]
        spare = workers[taken:] if len(workers) > taken + cluster.racks else ()
        answering = [worker for worker in (*spare, *self.by_host) if worker.is_answering] or list(workers)
        last_in_rack = {
            cluster.host_racks[host]: worker
            for host, worker in enumerate(self.by_host)
            if worker.is_answering
        }
        self._shared: set[int] = set()
        for role in range(cluster.racks + 1):
            if spare and spare[role].is_answering:
                self.by_host.append(spare[role])
            else:
                self._shared.add(cluster.workers + role)
                self.by_host.append(last_in_rack.get(role, answering[-1]))

    def of(self, node: int) -> Worker:
        return self.by_host[self._cluster.host_list[node]]

    def is_shared(self, node: int) -> bool:
        """Whether it is a role that has no Dask worker to itself."""
        return node in self._shared

    def nodes_on(self, worker: Worker) -> list[int]:
        hosts = (host for host, seated in enumerate(self.by_host) if seated is worker)
        return [node for host in hosts for node in self._cluster.host_nodes(host)]
