"""The processes that bring a trial's faults about."""

import math
from collections.abc import Generator, Sequence

from simpy import Event

from rackemu.emulator.causes import until
from rackemu.emulator.emulation import Emulation
from rackemu.emulator.site import TrialSite
from rackemu.stragglers.faults import Strike


def fault(emulation: Emulation, sites: Sequence[TrialSite], strike: Strike) -> Generator[Event, None, None]:
    env, is_crash = emulation.env, strike.kind == "crash"
    if not is_crash:
        for node in strike.nodes:
            emulation.pace.pauses[node].append((strike.start_s, strike.end_s))
    yield env.timeout(strike.start_s)
    if emulation.recorder:
        emulation.recorder.outage(strike.nodes, strike.start_s, strike.end_s, is_crash)
    if is_crash:
        _crash(emulation, sites, strike.nodes)
    else:
        emulation.links.reduce(strike.links, strike.factor)
    if strike.end_s < math.inf:
        yield env.timeout(strike.end_s - strike.start_s)
        if is_crash:
            _come_back(emulation, strike.nodes)
        else:
            emulation.links.restore(strike.links, strike.factor)


def _crash(emulation: Emulation, sites: Sequence[TrialSite], victims: list[int]) -> None:
    """A node loses its work. A host loses its blocks and its flows with the last of its nodes."""
    cluster, dead = emulation.cluster, emulation.dead
    nodes = [node for node in victims if node not in dead]
    dead.update(victims)
    emulation.cause = until(emulation.env.now, None)
    for site in sites:
        if site.goal.node in dead:
            site.crash()
    for node in nodes:
        emulation.nodes.crash(node)
    hit = dict.fromkeys(cluster.host_list[node] for node in nodes)
    if hosts := [host for host in hit if all(node in dead for node in cluster.host_nodes(host))]:
        emulation.holdings.wipe(hosts)
        emulation.transport.crash([node for host in hosts for node in cluster.host_nodes(host)])
    for block in emulation.wiring.blocks_at(nodes):
        emulation.dataflow.lose(block)
    for site in sites:
        site.on_crash(nodes)


def _come_back(emulation: Emulation, victims: list[int]) -> None:
    cluster, dead = emulation.cluster, emulation.dead
    for node in victims:
        dead[node] -= 1
        if not dead[node]:
            del dead[node]
            emulation.transport.offline.difference_update(cluster.host_nodes(cluster.host_list[node]))
            if node < cluster.workers:
                emulation.dataflow.workload.announce(node, None)
