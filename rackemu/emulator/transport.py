"""Blocks on their way: each hop of a multicast is a flow on the network."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any

from rackemu.arrays import Floats
from rackemu.cluster import Cluster
from rackemu.emulator.causes import NO_SPAN, Cause
from rackemu.emulator.recorder import Recorder
from rackemu.network import Flow, Network
from rackemu.network.multicast import Hop, Strategy, unicast
from rackemu.timeline import Phase, Status

_COLLECT, _DONE = int(Phase.COLLECT), Status.DONE


@dataclass(slots=True, eq=False)
class _Leg:
    """One hop of one block."""

    block: int
    phase: int
    source: int
    holder: int
    size_bytes: float
    hop: Hop
    cause: Cause
    awaited_by: int
    flow: Flow | None = None
    span: int = NO_SPAN


class Transport:
    def __init__(
        self,
        network: Network,
        cluster: Cluster,
        multicast: Strategy,
        uplink_delay_s: Floats | None,
        recorder: Recorder | None,
        arrived: Callable[[int, int, Cause], None],
        lost: Callable[[int, int], None],
    ) -> None:
        self._network, self._cluster, self._multicast, self._recorder = network, cluster, multicast, recorder
        self._uplink_delay_s = (
            uplink_delay_s.tolist() if uplink_delay_s is not None and uplink_delay_s.any() else []
        )
        self._arrived, self._lost = arrived, lost
        self._on_landing: list[Any] = [self._land]
        self._nodes, self._window = cluster.nodes, cluster.keys.send_window
        self.dead: set[int] = set()
        self._awaited: dict[int, _Leg] = {}
        """By block * nodes + receiver: the leg that the receiver now depends on."""
        self._legs_of: defaultdict[int, list[_Leg]] = defaultdict(list)
        """Kept from the first crash on, so that later ones need no search."""
        self._sending: Counter[int] = Counter()
        self._held_back: defaultdict[int, deque[_Leg]] = defaultdict(deque)

    def send(
        self, block: int, phase: int, source: int, size_bytes: float, receivers: Sequence[int], cause: Cause
    ) -> None:
        if self.dead:
            receivers = list(filterfalse(self.dead.__contains__, receivers))
        if receivers:
            self._spread(block, phase, source, source, size_bytes, receivers, cause)

    def drop(self, block: int, node: int) -> None:
        """The node no longer needs the block. A flow that served only it stops."""
        leg = self._awaited.pop(block * self._nodes + node, None)
        if leg:
            leg.awaited_by -= 1
            if not leg.awaited_by:
                self._stop(leg, Status.CANCELLED)

    def crash(self, nodes: Sequence[int]) -> None:
        """Flows to or from the dead stop. Whoever is left with the block sends past them."""
        dead, awaited = self.dead, self._awaited
        if not dead:
            for leg in dict.fromkeys(awaited.values()):
                self._index(leg)
        dead.update(nodes)
        for leg in dict.fromkeys(leg for node in nodes for leg in self._legs_of.pop(node, ())):
            hop, base = leg.hop, leg.block * self._nodes
            served = [node for node in hop.serves or hop.ends if awaited.get(base + node) is leg]
            if not served:
                continue
            alive = [node for node in served if node not in dead]
            broken = not alive or leg.holder in dead or not dead.isdisjoint(hop.ends)
            for node in served:
                if broken or node in dead:
                    del awaited[base + node]
            leg.awaited_by = 0 if broken else len(alive)
            if broken:
                self._send_past(leg, alive)

    def _index(self, leg: _Leg) -> None:
        for node in {leg.holder, *leg.hop.ends, *leg.hop.serves}:
            self._legs_of[node].append(leg)

    def _send_past(self, leg: _Leg, receivers: list[int]) -> None:
        holder, size_bytes = leg.holder, leg.size_bytes
        if leg.flow and holder not in self.dead and not leg.hop.onward:
            # The others on this flow keep what they got.
            size_bytes = leg.flow.remaining_bytes / leg.hop.copies
        self._stop(leg, Status.CRASHED)
        holder = leg.source if holder in self.dead else holder
        if holder in self.dead:
            for node in receivers:
                self._lost(leg.block, node)
        elif receivers:
            self._spread(leg.block, leg.phase, leg.source, holder, size_bytes, receivers, leg.cause)

    def _spread(
        self,
        block: int,
        phase: int,
        source: int,
        holder: int,
        size_bytes: float,
        receivers: Sequence[int],
        cause: Cause,
    ) -> None:
        awaited, base = self._awaited, block * self._nodes
        strategy = unicast if phase == _COLLECT else self._multicast
        for hop in strategy(self._cluster, holder, receivers, self.dead):
            served = hop.serves or hop.ends
            leg = _Leg(block, phase, source, holder, size_bytes, hop, cause, len(served))
            for node in served:
                awaited[base + node] = leg
            if self.dead:
                self._index(leg)
            if self._window:
                self._held_back[holder].append(leg)
                self._fill_window(holder)
            else:
                self._launch(leg)

    def _launch(self, leg: _Leg) -> None:
        hop = leg.hop
        latency_s = hop.latency_s
        if self._uplink_delay_s and leg.phase == _COLLECT:
            rack_of = self._cluster.rack_list
            if rack_of[leg.holder] != rack_of[hop.ends[0]]:
                latency_s += self._uplink_delay_s[leg.holder]
        flow = leg.flow = self._network.send(hop.links, leg.size_bytes * hop.copies, latency_s)
        flow.tag, flow.callbacks = leg, self._on_landing
        if self._recorder:
            for end in hop.ends:
                span = self._recorder.open(leg.holder, end, leg.phase, 0.0, leg.size_bytes)
            leg.span = span + 1 - len(hop.ends)  # the first of them

    def _land(self, flow: Any) -> None:
        leg: _Leg = flow.tag
        self._end(leg, _DONE)
        now, span = flow.env.now, leg.span
        if leg.hop.onward:
            self._pass_on(leg, (now, leg.phase, leg.cause, span))
        for node in leg.hop.ends:
            if self._awaited.pop(leg.block * self._nodes + node, None):
                self._arrived(leg.block, node, (now, leg.phase, leg.cause, span))
            span += 1

    def _pass_on(self, leg: _Leg, cause: Cause) -> None:
        awaited, base = self._awaited, leg.block * self._nodes
        for holder, receivers in leg.hop.onward:
            if wanting := [node for node in receivers if base + node in awaited]:
                self._spread(leg.block, leg.phase, leg.source, holder, leg.size_bytes, wanting, cause)

    def _stop(self, leg: _Leg, status: Status) -> None:
        if leg.flow:
            leg.flow.cancel()
            self._end(leg, status)

    def _end(self, leg: _Leg, status: Status) -> None:
        leg.flow = None
        if self._recorder:
            for span in range(leg.span, leg.span + len(leg.hop.ends)):
                self._recorder.close(span, status)
        if self._window:
            self._sending[leg.holder] -= 1
            self._fill_window(leg.holder)

    def _fill_window(self, holder: int) -> None:
        waiting = self._held_back[holder]
        while waiting and self._sending[holder] != self._window and holder not in self.dead:
            if (leg := waiting.popleft()).awaited_by:
                self._sending[holder] += 1
                self._launch(leg)
