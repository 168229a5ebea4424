"""Which workers a collector cannot hear: the dead, the paused, and those behind a cut link."""

from collections.abc import Iterable

from rackemu.emulator.emulation import Emulation
from rackemu.stragglers.faults import Strike


class Silence:
    def __init__(self, emulation: Emulation, node: int) -> None:
        self._emulation, self._node = emulation, node
        self.since_s: dict[int, float] = {}

    def update(self, strike: Strike) -> tuple[list[int], list[int]]:
        """After a fault has begun or ended. Gives the workers that fall silent, and those that are back."""
        fallen, back = [], []
        for worker in self._concerned(strike):
            is_silent = self._is_silent(worker)
            if is_silent and worker not in self.since_s:
                self.since_s[worker] = self._emulation.env.now
                fallen.append(worker)
            elif not is_silent and self.since_s.pop(worker, None) is not None:
                back.append(worker)
        return fallen, back

    def _concerned(self, strike: Strike) -> Iterable[int]:
        cluster, cables = self._emulation.cluster, {link // 2 for link in strike.links if not strike.factor}
        if self._node in strike.nodes or any(
            cable >= cluster.all_hosts or cable == cluster.host_list[self._node] for cable in cables
        ):
            return range(cluster.workers)
        nodes = {*strike.nodes, *(node for host in cables for node in cluster.host_nodes(host))}
        return sorted(node for node in nodes if node < cluster.workers)

    def _is_silent(self, worker: int) -> bool:
        emulation = self._emulation
        if worker in emulation.dead or worker in emulation.paused:
            return True
        return emulation.links.is_cut(emulation.cluster.route(worker, self._node)[0])
