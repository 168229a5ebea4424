"""The switches and what hangs from them, built from the `[cluster]` keys."""

from dataclasses import dataclass
from typing import NamedTuple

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


class Cable(NamedTuple):
    rate: float
    latency_s: float


@dataclass(frozen=True)
class Layout:
    cables: dict[tuple[str, str], Cable]
    """By the two switches that each joins."""
    tree_paths: dict[str, list[str]]
    """From the master's switch to each of the others. Empty unless the switches form a tree."""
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
    cables, paths = {}, {"core": ["core"]}

    def join(switch: str, above: str, rate: float) -> None:
        cables[switch, above], paths[switch] = Cable(rate, latency_s), [*paths[above], switch]

    if keys.racks_per_pod:
        pods = -(-count // keys.racks_per_pod)
        for pod, rate in enumerate(one_each("pod_uplink", keys.pod_uplink, pods, "pods")):
            join(f"pod {pod}", "core", rate)
    racks = []
    for rack, rate in enumerate(one_each("uplink", keys.uplink, count, "racks")):
        above = f"pod {rack // keys.racks_per_pod}" if keys.racks_per_pod else "core"
        join(f"rack {rack}", above, rate)
        host = Nodes(1, nics[rack], latency_s)
        racks.append(Rack(f"rack {rack}", [host._replace(number=sizes[rack])], host))
    return Layout(cables, paths, racks, "core", Nodes(1, keys.master_nic or max(nics), latency_s))
