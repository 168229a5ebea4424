"""The switches and what hangs from them, built from the `[cluster]` keys."""

from dataclasses import dataclass
from typing import NamedTuple

import networkx as nx

from rackemu import limits
from rackemu.cluster.keys import ClusterKeys
from rackemu.errors import InputError
from rackemu.keys import one_each


class Nodes(NamedTuple):
    """Nodes that hang from one switch, by links that are alike."""

    number: int
    rate: float
    latency_s: float


class Rack(NamedTuple):
    switch: str
    workers: list[Nodes]
    submaster: Nodes


@dataclass(frozen=True)
class Layout:
    switches: nx.Graph
    """Edges have `rate` and `latency_s`."""
    racks: list[Rack]
    master_switch: str
    master: Nodes

    def __post_init__(self) -> None:
        workers = sum(group.number for rack in self.racks for group in rack.workers)
        if workers > limits.WORKERS:
            raise InputError(f"{workers:,} workers is past the limit of {limits.WORKERS:,}")


def layout_from_keys(keys: ClusterKeys) -> Layout:
    count, latency_s = keys.racks or len(keys.workers), keys.latency
    sizes = one_each("workers", keys.workers, count, "racks")
    nics = one_each("nic", keys.nic, count, "racks")
    switches = nx.Graph()
    if keys.racks_per_pod:
        pods = -(-count // keys.racks_per_pod)
        for pod, rate in enumerate(one_each("pod_uplink", keys.pod_uplink, pods, "pods")):
            switches.add_edge(f"pod {pod}", "core", rate=rate, latency_s=latency_s)
    racks = []
    for rack, rate in enumerate(one_each("uplink", keys.uplink, count, "racks")):
        above = f"pod {rack // keys.racks_per_pod}" if keys.racks_per_pod else "core"
        switches.add_edge(f"rack {rack}", above, rate=rate, latency_s=latency_s)
        host = Nodes(1, nics[rack], latency_s)
        racks.append(Rack(f"rack {rack}", [host._replace(number=sizes[rack])], host))
    return Layout(switches, racks, "core", Nodes(1, keys.master_nic or max(nics), latency_s))
