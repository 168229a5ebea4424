"""The processes that bring a trial's faults about."""

import math
from collections import Counter
from collections.abc import Collection, Container, Generator
from itertools import product

from simpy import Event

from rackemu.cluster import Cluster
from rackemu.emulator.causes import until
from rackemu.emulator.emulation import Emulation
from rackemu.emulator.running import Running
from rackemu.stragglers.faults import Strike


def fault(running: Running, strike: Strike) -> Generator[Event, None, None]:
    env, is_crash = running.emulation.env, strike.kind == "crash"
    if not is_crash:
        for node in strike.nodes:
            running.emulation.pace.pauses[node].append((strike.start_s, strike.end_s))
    yield env.timeout(strike.start_s)
    if running.is_stuck:
        return
    if recorder := running.emulation.recorder:
        recorder.outage(strike.nodes, strike.start_s, strike.end_s, is_crash)
    begin(running, strike)
    if strike.end_s < math.inf:
        yield env.timeout(strike.end_s - strike.start_s)
        end(running, strike)


def begin(running: Running, strike: Strike) -> None:
    running.strikes.append(strike)
    if strike.kind == "crash":
        _crash(running, strike.nodes)
    else:
        _pause(running.emulation, strike.nodes)
        running.emulation.links.reduce(strike.links, strike.factor)
    for site in running.sites:
        site.on_fault(strike)


def end(running: Running, strike: Strike) -> None:
    running.strikes.remove(strike)
    if strike.kind == "crash":
        _come_back(running, strike.nodes)
    else:
        _resume(running.emulation, strike.nodes)
        running.emulation.links.restore(strike.links, strike.factor)
    for site in running.sites:
        site.on_fault(strike)


def catch_up(running: Running) -> None:
    """Tells a new round of the faults that began before it."""
    emulation = running.emulation
    if nodes := list(emulation.dead):
        hosts = _whole_hosts(emulation.cluster, nodes, emulation.dead)
        _close_dead_sites(running)
        emulation.holdings.wipe(hosts)
        _lose_work(emulation, nodes, hosts)
        for site in running.sites:
            site.on_crash(nodes)
    for strike, site in product(running.strikes, running.sites):
        site.on_fault(strike)


def _crash(running: Running, victims: list[int]) -> None:
    """A node loses its work. A host loses its blocks and its flows with the last of its nodes."""
    emulation = running.emulation
    cluster, dead = emulation.cluster, emulation.dead
    nodes = [node for node in victims if node not in dead]
    dead.update(victims)
    emulation.cause = until(emulation.env.now, None)
    _close_dead_sites(running)
    for node in nodes:
        emulation.nodes.crash(node)
    if hosts := _whole_hosts(cluster, nodes, dead):
        for holdings in (emulation.holdings, *running.stored):
            holdings.wipe(hosts)
        for transport in dict.fromkeys(one.transport for one in running.emulations):
            transport.crash([node for host in hosts for node in cluster.host_nodes(host)])
    for one in running.emulations:
        _lose_work(one, nodes, hosts)
    for site in running.sites:
        site.on_crash(nodes)


def _close_dead_sites(running: Running) -> None:
    for site in running.sites:
        if site.goal.node in running.emulation.dead:
            site.crash()


def _lose_work(emulation: Emulation, nodes: list[int], hosts: Container[int]) -> None:
    for block in emulation.wiring.blocks_at(nodes):
        if emulation.cluster.host_list[emulation.wiring.node[block]] in hosts:
            emulation.dataflow.lose(block)
        else:
            emulation.dataflow.abandon(block)


def _come_back(running: Running, victims: list[int]) -> None:
    cluster = running.emulation.cluster
    for node, one in product(_count_down(running.emulation.dead, victims), running.emulations):
        one.transport.offline.difference_update(cluster.host_nodes(cluster.host_list[node]))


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
