"""The measured multicast cost γ(m)."""

from collections.abc import Sequence

import numpy as np
from simpy import Environment

from rackemu.cluster import Cluster
from rackemu.codes.blocks import part_rows
from rackemu.codes.decoder import ENTRY_BYTES
from rackemu.emulator.causes import START
from rackemu.emulator.links import Links
from rackemu.emulator.program import Program
from rackemu.emulator.transport import Transfer, Transport
from rackemu.network.multicast import STRATEGIES, Strategy, strategy_of
from rackemu.runs.result import Gamma
from rackemu.scenario import Scenario
from rackemu.schemes import best_split
from rackemu.schemes.placement import spread_hosts
from rackemu.stragglers.conditions import ConditionSampler
from rackemu.stragglers.keys import Stragglers
from rackemu.timeline import Phase

_REPORTED_KINDS = 3


def delivery_s(
    cluster: Cluster, strategy: Strategy, source: int, receivers: Sequence[int], size_bytes: float
) -> float:
    """The time to get one chunk to all the receivers on an idle network."""
    env, arrived_s = Environment(), [0.0]
    calm = ConditionSampler(Stragglers(), (), cluster, seed=0).conditions(0)
    transfer = Transfer(0, Phase.DISTRIBUTE, source, lambda *_: arrived_s.append(env.now), lambda *_: None)
    Transport(Links(env, cluster, calm), cluster, strategy, None).send(transfer, size_bytes, receivers, START)
    env.run()
    return arrived_s[-1]


def gamma(
    cluster: Cluster, strategy: Strategy, source: int, receivers: Sequence[int], size_bytes: float
) -> float | None:
    """Over the time to reach the first of them that is in another rack. None where that takes no time."""
    far = next(
        (node for node in receivers if cluster.rack_list[node] != cluster.rack_list[source]), receivers[0]
    )
    alone_s = delivery_s(cluster, strategy, source, [far], size_bytes)
    return delivery_s(cluster, strategy, source, receivers, size_bytes) / alone_s if alone_s else None


def gammas_of(program: Program) -> list[Gamma]:
    """One chunk from each of the kinds that account for the most traffic."""
    wiring, cluster = program.wiring, program.cluster
    receivers, size_bytes = np.diff(wiring.first_delivery), np.asarray(wiring.size_bytes)
    chunks = np.flatnonzero((receivers > 1) & (np.asarray(wiring.phase) == Phase.ENCODE))
    kinds = np.column_stack([receivers[chunks], size_bytes[chunks]])
    kinds, first, count = np.unique(kinds, axis=0, return_index=True, return_counts=True)
    measured = []
    for block in chunks[first[np.argsort(-count * kinds.prod(axis=1), kind="stable")]][
        :_REPORTED_KINDS
    ].tolist():
        source, size = wiring.node[block], size_bytes[block].item()
        readers = wiring.receiver[wiring.first_delivery[block] : wiring.first_delivery[block + 1]]
        if len(others := [node for node in readers if cluster.nic(node) != cluster.nic(source)]) > 1:
            measured.append(Gamma(len(others), size, gamma(cluster, program.multicast, source, others, size)))
    return measured


def gamma_curves(scenario: Scenario, size_bytes: float | None = None) -> dict[str, list[Gamma]]:
    """For each strategy, from the master to m hosts spread evenly over the racks.

    The default size is that of the uncoded job's chunk of B.
    """
    cluster, job = scenario.racks, scenario.job
    if size_bytes is None:
        size_bytes = float(
            ENTRY_BYTES * job.depth * part_rows(job.columns, best_split(job, cluster.workers)[1])
        )
    strategies = dict(STRATEGIES)
    if not isinstance(scenario.cluster.multicast, str):
        strategies["table"] = strategy_of(scenario.cluster.multicast)
    counts = sorted({cluster.hosts, *(2**power for power in range(cluster.hosts.bit_length()))})
    receivers = {
        m: [cluster.host_nodes(host)[0] for host in spread_hosts(cluster, m).tolist()] for m in counts
    }
    return {
        name: [
            Gamma(
                m,
                size_bytes,
                gamma(cluster, strategy, cluster.master, receivers[m], size_bytes),
            )
            for m in counts
        ]
        for name, strategy in strategies.items()
    }
