"""The processes that bring a trial's faults about."""

import math
from collections import Counter
from collections.abc import Collection, Container, Generator, Sequence

from simpy import Event

from rackemu.cluster import Cluster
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
    if emulation.is_stuck:
        return
    if emulation.recorder:
        emulation.recorder.outage(strike.nodes, strike.start_s, strike.end_s, is_crash)
    begin(emulation, sites, strike)
    if strike.end_s < math.inf:
        yield env.timeout(strike.end_s - strike.start_s)
        end(emulation, sites, strike)


def begin(emulation: Emulation, sites: Sequence[TrialSite], strike: Strike) -> None:
    if strike.kind == "crash":
        _crash(emulation, sites, strike.nodes)
    else:
        _pause(emulation, strike.nodes)
        emulation.links.reduce(strike.links, strike.factor)
    for site in sites:
        site.on_fault(strike)


def end(emulation: Emulation, sites: Sequence[TrialSite], strike: Strike) -> None:
    if strike.kind == "crash":
        _come_back(emulation, strike.nodes)
    else:
        _resume(emulation, strike.nodes)
        emulation.links.restore(strike.links, strike.factor)
    for site in sites:
        site.on_fault(strike)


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
    if hosts := _whole_hosts(cluster, nodes, dead):
        emulation.holdings.wipe(hosts)
        emulation.transport.crash([node for host in hosts for node in cluster.host_nodes(host)])
    for block in emulation.wiring.blocks_at(nodes):
        if cluster.host_list[emulation.wiring.node[block]] in hosts:
            emulation.dataflow.lose(block)
        else:
            emulation.dataflow.abandon(block)
    for site in sites:
        site.on_crash(nodes)


def _come_back(emulation: Emulation, victims: list[int]) -> None:
    cluster = emulation.cluster
    for node in _count_down(emulation.dead, victims):
        emulation.transport.offline.difference_update(cluster.host_nodes(cluster.host_list[node]))


def _pause(emulation: Emulation, victims: list[int]) -> None:
    """A host's NIC goes on for as long as any of its nodes does."""
    nodes = [node for node in victims if node not in emulation.paused]
    emulation.paused.update(victims)
    emulation.links.reduce(_nics(_whole_hosts(emulation.cluster, nodes, emulation.paused)), 0.0)


def _resume(emulation: Emulation, victims: list[int]) -> None:
    cluster, paused = emulation.cluster, emulation.paused
    stalled = _whole_hosts(cluster, victims, paused)
    freed = {cluster.host_list[node] for node in _count_down(paused, victims)}
    emulation.links.restore(_nics([host for host in stalled if host in freed]), 0.0)


def _whole_hosts(cluster: Cluster, nodes: list[int], hit: Container[int]) -> dict[int, None]:
    """Those of these nodes' hosts on which every node is hit."""
    hosts = dict.fromkeys(cluster.host_list[node] for node in nodes)
    return {host: None for host in hosts if all(node in hit for node in cluster.host_nodes(host))}


def _nics(hosts: Collection[int]) -> list[int]:
    return [2 * host + inward for inward in (0, 1) for host in hosts]


def _count_down(faults: Counter[int], nodes: list[int]) -> list[int]:
    """Gives the nodes that have no such fault left."""
    faults.subtract(nodes)
    freed = [node for node in nodes if not faults[node]]
    for node in freed:
        del faults[node]
    return freed
