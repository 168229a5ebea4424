"""Nodes, links and routes, all as plain integers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import TYPE_CHECKING

import numpy as np

from rackemu.arrays import Ints
from rackemu.cluster.keys import MEASURED, ClusterKeys
from rackemu.cluster.layout import Layout, Nodes, layout_from_keys
from rackemu.errors import InputError
from rackemu.keys import one_each
from rackemu.names import counted, node_name

if TYPE_CHECKING:  # slow to import, and a cluster that is described by keys has no need of it
    import networkx as nx

Route = tuple[tuple[int, ...], float]
"""The links that a message crosses, and their summed latency."""

_EQUAL_COST_PATHS = 64


class Cluster:
    """Nodes are numbered workers first, rack by rack; then one submaster a rack; then the master.

    Hosts are numbered in the same order. Neighbouring workers may share one; other nodes have their own.

    A link is one direction of a cable, and `link ^ 1` is the other. Host h sends on link 2h and receives
    on 2h + 1; the links between switches follow.
    """

    def __init__(self, keys: ClusterKeys) -> None:
        layout = _layout(keys)
        self.keys = keys
        self.rack_sizes = tuple(sum(group.number for group in rack.workers) for rack in layout.racks)
        self.racks = len(self.rack_sizes)
        self.workers = sum(self.rack_sizes)
        self.master = self.workers + self.racks
        self.nodes = self.master + 1
        self._first_worker = np.cumsum((0, *self.rack_sizes))
        numbers = np.arange(self.racks + 1)
        self.rack_of: Ints = np.concatenate([np.repeat(numbers[:-1], self.rack_sizes), numbers])
        """Each node's rack. The master's is `racks`, which no other node has."""

        speeds = one_each("speed", keys.speed, self.racks, "racks")
        submasters = one_each("submaster_speed", keys.submaster_speed or speeds, self.racks, "racks")
        if MEASURED in speeds and set(speeds) != {MEASURED}:
            raise InputError('speed mixes "measured" with stated speeds; state one for every rack')
        master = max(speeds) if keys.master_speed is None else keys.master_speed
        self.speeds = np.concatenate([np.repeat(speeds, self.rack_sizes), submasters, [master]])

        self.host_sizes = one_each("workers_per_host", keys.workers_per_host, self.racks, "racks")
        """By rack: the workers on each of its hosts."""
        hosts = list(_hosts(layout, self.host_sizes))
        self.rack_hosts = tuple(size // shared for size, shared in zip(self.rack_sizes, self.host_sizes))
        """How many hosts with workers each rack has."""
        self.hosts = sum(self.rack_hosts)
        """Those with workers."""
        self.all_hosts = self.hosts + self.racks + 1
        nodes_on = np.append(np.repeat(self.host_sizes, self.rack_hosts), np.ones(self.racks + 1, np.int64))
        self._first_node = np.append(0, np.cumsum(nodes_on))
        self.host_of: Ints = np.repeat(np.arange(self.all_hosts), nodes_on)
        self.host_list: list[int] = self.host_of.tolist()
        self._cables, self._tree_paths = layout.cables, layout.tree_paths
        self._tors = [*(rack.switch for rack in layout.racks), layout.master_switch]
        self._ends, cables = list(self._cables), self._cables.values()
        self.capacities = np.repeat(
            [*(group.rate for group in hosts), *(cable.rate for cable in cables)],
            [*(2 * group.number for group in hosts), *(2 for _ in cables)],
        )
        """Bytes a second, by link."""
        self._nic_latency_s = [group.latency_s for group in hosts for _ in range(group.number)]
        self._link_from: dict[tuple[str, str], int] = {}
        for cable, (a, b) in enumerate(self._cables, self.all_hosts):
            self._link_from[a, b], self._link_from[b, a] = 2 * cable, 2 * cable + 1
        leaving: defaultdict[str, list[int]] = defaultdict(list)
        for (switch, _), link in self._link_from.items():
            leaving[switch].append(link)
        self.uplinks = [leaving[tor] for tor in self._tors[:-1]]
        """The links that leave each rack."""
        self.rack_list: list[int] = self.rack_of.tolist()
        self.host_racks: list[int] = self.rack_of[self._first_node[:-1]].tolist()
        self._paths: dict[tuple[int, int], list[Route]] = {}
        self._searches: dict[str, dict[str, list[str]]] = {}

    def rack_workers(self, rack: int) -> Ints:
        return np.arange(self._first_worker[rack], self._first_worker[rack + 1])

    def host_nodes(self, host: int) -> range:
        return range(self._first_node.item(host), self._first_node.item(host + 1))

    def nic(self, node: int) -> int:
        """The link on which it sends."""
        return 2 * self.host_list[node]

    def submaster(self, rack: int) -> int:
        return self.workers + rack

    def link_between(self, a: str, b: str) -> int | None:
        return self._link_from.get((a, b))

    def route(self, source: int, target: int) -> Route:
        """Between two nodes. Within a host there is no link to cross."""
        here, there = self.rack_list[source], self.rack_list[target]
        source, target = self.host_list[source], self.host_list[target]
        if source == target:
            return (), 0.0
        latency_s = self._nic_latency_s[source] + self._nic_latency_s[target]
        if here == there:
            return (2 * source, 2 * target + 1), latency_s
        paths = self._paths.get((here, there))
        if paths is None:
            paths = self._paths[here, there] = self._search(here, there)
        # Equal-cost paths take turns by end point, as a switch's hashing spreads them.
        links, between_s = paths[(source + target) % len(paths)]
        return (2 * source, *links, 2 * target + 1), latency_s + between_s

    def node_name(self, node: int) -> str:
        return node_name(node, self.workers, self.racks)

    def link_name(self, link: int) -> str:
        cable, inward = divmod(link, 2)
        if cable < self.all_hosts:
            return f"{self._host_name(cable)} NIC {'in' if inward else 'out'}"
        a, b = self._ends[cable - self.all_hosts]
        return f"{b} to {a}" if inward else f"{a} to {b}"

    @cached_property
    def graph(self) -> "nx.Graph":
        """The whole cluster, hosts included. Edges have `rate` in bytes a second and `latency_s`."""
        graph = self._switches.copy()
        for host, latency_s in enumerate(self._nic_latency_s):
            tor, rate = self._tors[self.host_racks[host]], float(self.capacities[2 * host])
            graph.add_edge(self._host_name(host), tor, rate=rate, latency_s=latency_s)
        return graph

    def _host_name(self, host: int) -> str:
        nodes = self.host_nodes(host)
        return f"host {host}" if len(nodes) > 1 else self.node_name(nodes[0])

    @cached_property
    def _switches(self) -> "nx.Graph":
        import networkx as nx

        return nx.Graph([(a, b, cable._asdict()) for (a, b), cable in self._cables.items()])

    def _search(self, source_rack: int, target_rack: int) -> list[Route]:
        a, b = self._tors[source_rack], self._tors[target_rack]
        if self._tree_paths:
            up, down = self._tree_paths[a], self._tree_paths[b]
            shared = sum(x == y for x, y in zip(up, down))
            paths = [up[shared - 1 :][::-1] + down[shared:]]
        else:
            # Rooted at the master where it is one end, so that one search serves all its routes.
            flip = b == self._tors[-1]
            found = islice(self._paths_from(b, a) if flip else self._paths_from(a, b), _EQUAL_COST_PATHS)
            paths = sorted(path[::-1] if flip else path for path in found)
        return [self._along(path) for path in paths]

    def _along(self, switches: Sequence[str]) -> Route:
        links = tuple(self._link_from[hop] for hop in pairwise(switches))
        return links, sum(self._cables[self._ends[link // 2 - self.all_hosts]].latency_s for link in links)

    def _paths_from(self, root: str, end: str) -> Iterator[list[str]]:
        """All the paths of fewest hops."""
        import networkx as nx

        if root not in self._searches:
            self._searches[root] = nx.predecessor(self._switches, root)
        partial_paths = [[end]]
        while partial_paths:
            path = partial_paths.pop()
            if path[0] == root:
                yield path
            partial_paths += ([before, *path] for before in self._searches[root][path[0]])


def _layout(keys: ClusterKeys) -> Layout:
    if not keys.topology:
        return layout_from_keys(keys)
    from rackemu.cluster.topology import layout_from_file

    return layout_from_file(keys.topology, keys)


def _hosts(layout: Layout, host_sizes: Sequence[int]) -> Iterator[Nodes]:
    """The layout's groups in the order of their nodes, with hosts counted in place of workers."""
    for number, (rack, size) in enumerate(zip(layout.racks, host_sizes)):
        for group in rack.workers:
            if group.number % size:
                raise InputError(
                    f"workers_per_host = {size}, but rack {number} has {counted(group.number, 'worker')} "
                    + (
                        "on a link of its own"
                        if group.number == 1
                        else f"and that is not a multiple of {size}"
                    )
                )
            yield group._replace(number=group.number // size)
    yield from (rack.submaster for rack in layout.racks)
    yield layout.master
