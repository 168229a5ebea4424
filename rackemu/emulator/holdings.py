"""Which hosts hold which blocks, in one trial."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from rackemu.emulator.wiring import Wiring


class Holdings:
    def __init__(self, wiring: Wiring) -> None:
        self._wiring, self._host_of = wiring, wiring.cluster.host_list
        self.made = bytearray(wiring.is_preloaded)
        """By the Plan's block: whether the node that the Plan names has made it."""
        self.made[wiring.plan.a] = self.made[wiring.plan.b] = True
        self.delivered = bytearray(len(wiring.host))
        """By the Plan's delivery."""
        self.wiped: set[int] = set()
        """Hosts that have crashed. They have nothing of the two above, even once they are back."""
        self._others: defaultdict[int, set[int]] = defaultdict(set)
        """By host: the blocks that collectors and attempts have brought there."""
        self._brought_to: dict[int, dict[int, None]] = {}

    def add(self, blocks: Sequence[int], node: int) -> None:
        host = self._host_of[node]
        self._others[host].update(blocks)
        for block in blocks:
            self._brought_to.setdefault(block, {})[host] = None

    def wipe(self, hosts: Iterable[int]) -> None:
        for host in hosts:
            self.wiped.add(host)
            self._others.pop(host, None)

    def holds(self, node: int, block: int) -> bool:
        wiring, host = self._wiring, self._host_of[node]
        if host in self._others and block in self._others[host]:
            return True
        if host in self.wiped or not 0 <= block < wiring.blocks or not self.made[block]:
            return False
        if host == self._host_of[wiring.node[block]]:
            return True
        if wiring.is_preloaded[block]:
            return host in wiring.storage.holders(block)
        delivery = wiring.delivery(block, node)
        return delivery is not None and bool(self.delivered[delivery])

    def fetched_preloaded(self) -> dict[int, list[int]]:
        """By host: the preloaded blocks that attempts have brought there."""
        wiring = self._wiring
        return {
            host: [block for block in blocks if 0 <= block < wiring.blocks and wiring.is_preloaded[block]]
            for host, blocks in self._others.items()
        }

    def first_lacking(self, node: int, blocks: Iterable[int]) -> int | None:
        others = self._others.get(self._host_of[node], ())
        return next((block for block in blocks if block not in others and not self.holds(node, block)), None)

    def source(self, block: int, preferred: int | None) -> int | None:
        """A node to fetch one of the Plan's blocks from: the preferred one, its maker, or any that has it."""
        for node in (preferred, self._wiring.node[block]):
            if node is not None and self.holds(node, block):
                return node
        return next((self._wiring.cluster.host_nodes(host)[0] for host in self.holders(block)), None)

    def holders(self, block: int) -> list[int]:
        wiring, hosts = self._wiring, list[int]()
        if 0 <= block < wiring.blocks and self.made[block]:
            hosts.append(self._host_of[wiring.node[block]])
            if wiring.is_preloaded[block]:
                hosts += wiring.storage.holders(block)
            deliveries = range(wiring.first_delivery[block], wiring.first_delivery[block + 1])
            hosts += (wiring.host[delivery] for delivery in deliveries if self.delivered[delivery])
            hosts = [host for host in hosts if host not in self.wiped]
        hosts += (host for host in self._brought_to.get(block, ()) if block in self._others.get(host, ()))
        return list(dict.fromkeys(hosts))


class RoundHoldings(Holdings):
    """In an iterative job the matrix's chunks outlast the round, wherever they have been brought."""

    def __init__(self, wiring: Wiring, stored: Holdings) -> None:
        super().__init__(wiring)
        self._stored = stored

    def add(self, blocks: Sequence[int], node: int) -> None:
        super().add([block for block in blocks if not self._lasts(block)], node)
        self._stored.add([block for block in blocks if self._lasts(block)], node)

    def holds(self, node: int, block: int) -> bool:
        return self._stored.holds(node, block) if self._lasts(block) else super().holds(node, block)

    def holders(self, block: int) -> list[int]:
        return self._stored.holders(block) if self._lasts(block) else super().holders(block)

    def _lasts(self, block: int) -> bool:
        return 0 <= block < self._wiring.blocks and bool(self._wiring.is_preloaded[block])
