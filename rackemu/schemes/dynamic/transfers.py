"""A scheduler's estimate of its transfers, from the links' stated rates and what it has already ordered."""

from collections.abc import Iterable

from rackemu.cluster import Cluster


class TransferEstimates:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._rates = cluster, cluster.capacities.data
        self._busy_until_s: dict[int, float] = {}

    def seconds(self, source: int, target: int, size_bytes: float, now: float) -> float:
        links, latency_s = self._cluster.route(source, target)
        longest_s = 0.0
        for link in links:
            queued_s = max(self._busy_until_s.get(link, 0.0) - now, 0.0)
            longest_s = max(longest_s, queued_s + size_bytes / self._rates[link])
        return latency_s + longest_s

    def book(self, source: int, target: int, size_bytes: float, now: float) -> None:
        for link in self._cluster.route(source, target)[0]:
            self._busy_until_s[link] = (
                max(self._busy_until_s.get(link, 0.0), now) + size_bytes / self._rates[link]
            )

    def inflow(self, workers: Iterable[int], target: int) -> float:
        """The most bytes a second that these workers can send to the target together."""
        cluster, by_rack = self._cluster, [0.0] * self._cluster.racks
        for host in {cluster.host_list[worker] for worker in workers}:
            by_rack[cluster.host_racks[host]] += self._rates[2 * host]
        uplinks = (sum(self._rates[link] for link in links) for links in cluster.uplinks)
        return float(min(sum(map(min, by_rack, uplinks)), self._rates[cluster.nic(target) ^ 1]))
