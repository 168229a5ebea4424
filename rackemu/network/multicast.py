"""How one chunk reaches many receivers. A strategy names the next hops; each new holder asks it again."""

import math
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, pairwise
from typing import Annotated, Self

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from rackemu.cluster import Cluster
from rackemu.errors import InputError, suggestion
from rackemu.keys import Count, Keys, Positive


@dataclass(slots=True)
class Hop:
    """One flow."""

    links: Sequence[int]
    latency_s: float
    ends: Sequence[int]
    """The nodes that hold the chunk once the flow is done."""
    serves: Sequence[int] = ()
    """All the receivers that depend on it, where they are not just the ends."""
    onward: Sequence[tuple[int, Sequence[int]]] = ()
    """Who must then get it to whom."""
    copies: float = 1.0
    """The flow carries this many times the chunk's bytes."""


Strategy = Callable[[Cluster, int, Sequence[int], Container[int]], list[Hop]]
"""From the cluster, the node that holds the chunk, its live receivers (one a host), and the dead nodes."""


def unicast(cluster: Cluster, holder: int, receivers: Sequence[int], dead: Container[int]) -> list[Hop]:
    hops = []
    for receiver in receivers:
        links, latency_s = cluster.route(holder, receiver)
        hops.append(Hop(links, latency_s, (receiver,)))
    return hops


def relay(cluster: Cluster, holder: int, receivers: Sequence[int], dead: Container[int]) -> list[Hop]:
    hops = []
    for rack, group in _by_rack(cluster, receivers).items():
        submaster = cluster.submaster(rack)
        if len(group) == 1 or rack == cluster.rack_list[holder] or submaster in dead:
            hops += unicast(cluster, holder, group, dead)
        else:
            workers = [receiver for receiver in group if receiver != submaster]
            hops.append(Hop(*cluster.route(holder, submaster), (submaster,), group, [(submaster, workers)]))
    return hops


def tree(cluster: Cluster, holder: int, receivers: Sequence[int], dead: Container[int]) -> list[Hop]:
    """Hands half of the other racks, or else half of its own, to one receiver; then both go on."""
    groups = _by_rack(cluster, receivers)
    own = groups.pop(cluster.rack_list[holder], [])
    if others := list(groups.values()):
        half = len(others) // 2
        kept, (head, *handed) = [*own, *chain(*others[:half])], chain(*others[half:])
    else:
        kept, (head, *handed) = own[: len(own) // 2], own[len(own) // 2 :]
    return [Hop(*cluster.route(holder, head), (head,), receivers, [(holder, kept), (head, handed)])]


def pipeline(cluster: Cluster, holder: int, receivers: Sequence[int], dead: Container[int]) -> list[Hop]:
    groups = _by_rack(cluster, receivers)
    order = [*groups.pop(cluster.rack_list[holder], []), *chain(*groups.values())]
    links, latencies = zip(*(cluster.route(a, b) for a, b in pairwise([holder, *order])))
    return [Hop(list(chain(*links)), sum(latencies), order)]


def switch(cluster: Cluster, holder: int, receivers: Sequence[int], dead: Container[int]) -> list[Hop]:
    links: dict[int, None] = {}
    for group in _by_rack(cluster, receivers).values():
        # One path into each rack, even where there are several of equal cost.
        links |= dict.fromkeys(
            [*cluster.route(holder, group[0])[0], *(cluster.nic(node) ^ 1 for node in group)]
        )
    return [Hop(list(links), _farthest_s(cluster, holder, receivers), receivers)]


def by_gamma(
    gamma: Callable[[int], float],
    cluster: Cluster,
    holder: int,
    receivers: Sequence[int],
    dead: Container[int],
) -> list[Hop]:
    return [
        Hop(
            [cluster.nic(holder)],
            _farthest_s(cluster, holder, receivers),
            receivers,
            copies=gamma(len(receivers)),
        )
    ]


def _log_gamma(m: int) -> float:
    return 1 + math.log2(m)


def _farthest_s(cluster: Cluster, holder: int, receivers: Sequence[int]) -> float:
    return max(cluster.route(holder, receiver)[1] for receiver in receivers)


def _by_rack(cluster: Cluster, nodes: Sequence[int]) -> dict[int, list[int]]:
    groups: dict[int, list[int]] = {}
    for rack, run in groupby(nodes, cluster.rack_list.__getitem__):
        groups.setdefault(rack, []).extend(run)
    return groups


STRATEGIES: dict[str, Strategy] = {
    "unicast": unicast,
    "relay": relay,
    "tree": tree,
    "chain": pipeline,
    "switch": switch,
    "log": partial(by_gamma, _log_gamma),
}


class GammaTable(Keys):
    gamma: Annotated[tuple[tuple[Count, Annotated[Positive, Field(le=1e9)]], ...], Field(min_length=1)]
    """Pairs [m, γ(m)], joined by straight lines. γ(1) is 1 unless given, and the last line runs on."""

    @model_validator(mode="after")
    def _rises(self) -> Self:
        for (m, value), (next_m, next_value) in pairwise(self._points):
            if m == next_m or next_value < value:
                raise InputError(
                    f"γ must have one value for each m and never fall, but see m = {m} and {next_m}"
                )
        return self

    @property
    def _points(self) -> list[tuple[int, float]]:
        return sorted(self.gamma if 1 in dict(self.gamma) else [(1, 1.0), *self.gamma])

    def __call__(self, m: int) -> float:
        counts, values = zip(*self._points)
        if m <= counts[-1] or len(counts) == 1:
            return float(np.interp(m, counts, values))
        return float(values[-1] + (m - counts[-1]) * (values[-1] - values[-2]) / (counts[-1] - counts[-2]))


def _multicast(value: object) -> str | GammaTable:
    if isinstance(value, dict | GammaTable):
        return GammaTable.model_validate(value)
    name = str(value).strip().lower()
    if name not in STRATEGIES:
        raise InputError(suggestion(name, STRATEGIES))
    return name


Multicast = Annotated[
    str | GammaTable,
    PlainValidator(_multicast),
    PlainSerializer(lambda value: value if isinstance(value, str) else value.model_dump(mode="json")),
]


def strategy_of(multicast: str | GammaTable) -> Strategy:
    return STRATEGIES[multicast] if isinstance(multicast, str) else partial(by_gamma, multicast)
