"""The emulator's links and transport, with each flow a real transfer between Dask workers."""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from simpy import Environment

from rackemu.arrays import Floats
from rackemu.cluster import Cluster
from rackemu.emulator.links import Links
from rackemu.emulator.recorder import Recorder
from rackemu.emulator.transport import Flow, Leg, Transport
from rackemu.executor.blocks import RemoteBlocks
from rackemu.executor.clock import WallClock
from rackemu.network.multicast import Hop, Strategy, unicast
from rackemu.plan import Undo
from rackemu.stragglers.conditions import Conditions
from rackemu.timeline import Status

_PIECE_BYTES, _MOST_PIECES = 2**15, 64
"""In a chain. Small pieces fill it sooner, but each is a message."""


class RealLinks(Links):
    """They only count the bytes that have arrived. The real network sets the rates."""

    def __init__(self, env: Environment, cluster: Cluster, conditions: Conditions) -> None:
        super().__init__(env, cluster, conditions)
        self._carried: Counter[int] = Counter()
        self._flows: list[tuple[Sequence[int], float, float, float]] = []

    def count(self, links: Sequence[int], size_bytes: float, start_s: float) -> None:
        self._flows.append((links, size_bytes, start_s, self._env.now))
        for link in links:
            self._carried[link] += round(size_bytes)

    def carried(self) -> dict[int, float]:
        return dict(self._carried)

    def uplink_use(self, sampled_s: Floats) -> Floats:
        """As a timeline has it, with each transfer's bytes spread evenly over its time."""
        uplinks, edges_s = self._cluster.uplinks, np.append(0.0, sampled_s)
        use = np.zeros((len(sampled_s), len(uplinks), 2))
        places = {
            link ^ way: (rack, way) for rack, links in enumerate(uplinks) for link in links for way in (0, 1)
        }
        for links, size_bytes, start_s, end_s in self._flows:
            for rack, way in filter(None, map(places.get, links)):
                sent = np.diff(np.interp(edges_s, [start_s, end_s], [0.0, size_bytes]))
                use[:, rack, way] += sent / np.diff(edges_s) / self.capacities[uplinks[rack]].sum()
        return use.clip(max=1.0)

    def signal(self, source: int, target: int, then: Callable[[], None]) -> None:
        """Orders and replies take their real time, on their way to the agents and back."""
        self.signals += 1
        self._env.timeout(0).callbacks.append(partial(self._deliver, (), then))

    def _set_rate(self, link: int) -> None:
        pass


@dataclass(eq=False)
class _RealFlow:
    remaining_bytes: float
    lacking: int
    """The receivers that have yet to report."""
    tag: Any = None
    is_wanted: bool = True
    undos: list[Undo] = field(default_factory=list)

    def cancel(self) -> None:
        self.is_wanted = False
        for undo in self.undos:
            undo()


class RealTransport(Transport):
    def __init__(
        self,
        links: RealLinks,
        cluster: Cluster,
        multicast: Strategy,
        recorder: Recorder | None,
        blocks: RemoteBlocks,
        clock: WallClock,
        silent: set[int],
    ) -> None:
        super().__init__(links, cluster, partial(self._hops_around_the_silent, multicast), recorder)
        self._count, self._blocks, self._clock = links.count, blocks, clock
        self.silent = silent

    def route_around_the_silent(self) -> None:
        """Whoever waits for a block through one of them gets it another way."""
        for leg in dict.fromkeys(self._awaited.values()):
            transfer, hop = leg.transfer, leg.hop
            waiting = [
                node for node in hop.serves or hop.ends if self._awaited.get(transfer.key + node) is leg
            ]
            is_cut_off = leg.holder in self.silent and leg.holder != transfer.source
            is_held_up = not self.silent.isdisjoint(hop.ends) and not self.silent.issuperset(waiting)
            if is_cut_off or is_held_up:
                leg.awaited_by = 0
                self._stop(leg, Status.CANCELLED)
                holder = transfer.source if is_cut_off else leg.holder
                self._spread(transfer, holder, leg.size_bytes, waiting, leg.cause)

    def _hops_around_the_silent(
        self,
        multicast: Strategy,
        cluster: Cluster,
        holder: int,
        receivers: Sequence[int],
        dead: Container[int],
    ) -> list[Hop]:
        if not self.silent:
            return multicast(cluster, holder, receivers, dead)
        answering = [node for node in receivers if node not in self.silent]
        hops = multicast(cluster, holder, answering, self.offline | self.silent) if answering else []
        return hops + unicast(cluster, holder, [node for node in receivers if node in self.silent], dead)

    def _start(self, leg: Leg, latency_s: float) -> Flow:
        flow = _RealFlow(leg.size_bytes, len(leg.hop.ends))
        if injected_s := latency_s - leg.hop.latency_s:
            self._env.timeout(injected_s).callbacks.append(lambda _: self._order(leg, flow))
        else:
            self._order(leg, flow)
        return flow

    def _order(self, leg: Leg, flow: _RealFlow) -> None:
        if not flow.is_wanted:
            return
        block, ends = leg.transfer.block, leg.hop.ends
        received = partial(self._on_received, leg, flow, self._env.now)
        if len(ends) == 1:
            undo = self._blocks.send(block, leg.holder, ends[0], lambda _: self._clock.tell(received))
        else:
            pieces = min(int(leg.size_bytes / _PIECE_BYTES) + 1, _MOST_PIECES)
            undo = self._blocks.send_along(
                block, [leg.holder, *ends], pieces, lambda _: self._clock.tell(received)
            )
        flow.undos.append(undo)

    def _on_received(self, leg: Leg, flow: _RealFlow, start_s: float) -> None:
        flow.lacking -= 1
        if flow.is_wanted and not flow.lacking:
            self._count(leg.hop.links, leg.size_bytes, start_s)
            self._land(flow)
