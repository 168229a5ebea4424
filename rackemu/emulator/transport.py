"""Blocks on their way: each hop of a multicast is a flow on the network."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count, filterfalse
from typing import Any, Protocol

from rackemu.cluster import Cluster
from rackemu.emulator.causes import NO_SPAN, Cause
from rackemu.emulator.links import Links
from rackemu.emulator.recorder import Recorder
from rackemu.network.multicast import Hop, Strategy, unicast
from rackemu.timeline import Phase, Status

_COLLECT, _DONE = int(Phase.COLLECT), Status.DONE
NOTICE = -1
"""In place of a block, for a message that carries none."""


@dataclass(slots=True, eq=False)
class Transfer:
    """One block, from one node to some others."""

    block: int
    phase: int
    source: int
    arrived: Callable[[int, int, Cause], None]
    """Told the block, the receiver and the cause."""
    lost: Callable[[int, int], None]
    """Told the block, and a live receiver that it will never reach."""
    key: int = 0
    """Plus a receiver's number, it stands for the transfer to that receiver."""


class Flow(Protocol):
    tag: Any

    @property
    def remaining_bytes(self) -> float: ...

    def cancel(self) -> None: ...


@dataclass(slots=True, eq=False)
class Leg:
    """One hop of one transfer."""

    transfer: Transfer
    holder: int
    size_bytes: float
    hop: Hop
    cause: Cause
    awaited_by: int
    flow: Flow | None = None
    span: int = NO_SPAN


class Transport:
    def __init__(
        self, links: Links, cluster: Cluster, multicast: Strategy, recorder: Recorder | None
    ) -> None:
        self._links, self._cluster, self._multicast, self._recorder = links, cluster, multicast, recorder
        self._start_flow, self._window = links.network.start, cluster.keys.send_window
        self._env = links.network.env
        self._keys = count(0, cluster.nodes)
        self.offline: set[int] = set()
        """The nodes of the hosts that are down."""
        self._crashed_at: dict[int, int] = {}
        """By node: a key from its last crash. It no longer has the blocks of earlier transfers."""
        self._awaited: dict[int, Leg] = {}
        """By transfer's key + receiver: the leg that the receiver now depends on."""
        self._legs_of: defaultdict[int, list[Leg]] = defaultdict(list)
        """Kept from the first crash on, so that later ones need no search."""
        self._sending: Counter[int] = Counter()
        self._held_back: defaultdict[int, deque[Leg]] = defaultdict(deque)

    @property
    def is_busy(self) -> bool:
        return bool(self._awaited)

    def send(self, transfer: Transfer, size_bytes: float, receivers: Sequence[int], cause: Cause) -> None:
        """To receivers on other hosts than the source's, at most one on each."""
        transfer.key = next(self._keys)
        if self.offline:
            receivers = list(filterfalse(self.offline.__contains__, receivers))
        if receivers:
            self._spread(transfer, transfer.source, size_bytes, receivers, cause)

    def drop(self, transfer: Transfer, node: int) -> None:
        """The node no longer needs the block. A flow that served only it stops."""
        leg = self._awaited.pop(transfer.key + node, None)
        if leg:
            leg.awaited_by -= 1
            if not leg.awaited_by:
                self._stop(leg, Status.CANCELLED)

    def crash(self, nodes: Sequence[int]) -> None:
        """Flows to or from these nodes stop. Whoever is left with the block sends past them."""
        dead, awaited = self.offline, self._awaited
        if not self._crashed_at:
            for leg in dict.fromkeys(awaited.values()):
                self._index(leg)
        dead.update(nodes)
        self._crashed_at |= dict.fromkeys(nodes, next(self._keys))
        for leg in dict.fromkeys(leg for node in nodes for leg in self._legs_of.pop(node, ())):
            hop, key = leg.hop, leg.transfer.key
            served = [node for node in hop.serves or hop.ends if awaited.get(key + node) is leg]
            if not served:
                continue
            alive = [node for node in served if node not in dead]
            broken = not alive or leg.holder in dead or not dead.isdisjoint(hop.ends)
            for node in served:
                if broken or node in dead:
                    del awaited[key + node]
            leg.awaited_by = 0 if broken else len(alive)
            if broken:
                self._send_past(leg, alive)

    def _index(self, leg: Leg) -> None:
        for node in {leg.holder, *leg.hop.ends, *leg.hop.serves}:
            self._legs_of[node].append(leg)

    def _send_past(self, leg: Leg, receivers: list[int]) -> None:
        transfer, holder, size_bytes = leg.transfer, leg.holder, leg.size_bytes
        if leg.flow and holder not in self.offline and not leg.hop.onward:
            # The others on this flow keep what they got.
            size_bytes = leg.flow.remaining_bytes / leg.hop.copies
        self._stop(leg, Status.CRASHED)
        if holder in self.offline and self._crashed_at.get(transfer.source, 0) > transfer.key:
            for node in receivers:
                transfer.lost(transfer.block, node)
        elif receivers:
            holder = transfer.source if holder in self.offline else holder
            self._spread(transfer, holder, size_bytes, receivers, leg.cause)

    def _spread(
        self, transfer: Transfer, holder: int, size_bytes: float, receivers: Sequence[int], cause: Cause
    ) -> None:
        awaited, key = self._awaited, transfer.key
        strategy = unicast if transfer.phase == _COLLECT else self._multicast
        for hop in strategy(self._cluster, holder, receivers, self.offline):
            served = hop.serves or hop.ends
            leg = Leg(transfer, holder, size_bytes, hop, cause, len(served))
            for node in served:
                awaited[key + node] = leg
            if self._crashed_at:
                self._index(leg)
            if self._window:
                self._held_back[self._cluster.host_list[holder]].append(leg)
                self._fill_window(holder)
            else:
                self._launch(leg)

    def _launch(self, leg: Leg) -> None:
        hop, links, phase = leg.hop, self._links, leg.transfer.phase
        latency_s = hop.latency_s
        if links.delays_results and phase == _COLLECT:
            rack_of = self._cluster.rack_list
            if rack_of[leg.holder] != rack_of[hop.ends[0]]:
                latency_s += links.result_delay_s(leg.holder)
        if links.traffic_is_stale:
            links.follow_traffic(lambda: self.is_busy)
        flow = leg.flow = self._start(leg, latency_s)
        flow.tag = leg
        if self._recorder:
            for end in hop.ends:
                span = self._recorder.open(leg.holder, end, phase, 0.0, leg.size_bytes)
            leg.span = span + 1 - len(hop.ends)  # the first of them

    def _start(self, leg: Leg, latency_s: float) -> Flow:
        return self._start_flow(leg.hop.links, leg.size_bytes * leg.hop.copies, latency_s, self._land)

    def _land(self, flow: Flow) -> None:
        leg: Leg = flow.tag
        self._end(leg, _DONE)
        transfer, now, span = leg.transfer, self._env.now, leg.span
        if leg.hop.onward:
            self._pass_on(leg, (now, transfer.phase, leg.cause, span))
        for node in leg.hop.ends:
            if self._awaited.pop(transfer.key + node, None):
                transfer.arrived(transfer.block, node, (now, transfer.phase, leg.cause, span))
            span += 1

    def _pass_on(self, leg: Leg, cause: Cause) -> None:
        awaited, key = self._awaited, leg.transfer.key
        for holder, receivers in leg.hop.onward:
            if wanting := [node for node in receivers if key + node in awaited]:
                self._spread(leg.transfer, holder, leg.size_bytes, wanting, cause)

    def _stop(self, leg: Leg, status: Status) -> None:
        if leg.flow:
            leg.flow.cancel()
            self._end(leg, status)

    def _end(self, leg: Leg, status: Status) -> None:
        leg.flow = None
        if self._recorder:
            for span in range(leg.span, leg.span + len(leg.hop.ends)):
                self._recorder.close(span, status)
        if self._window:
            self._sending[self._cluster.host_list[leg.holder]] -= 1
            self._fill_window(leg.holder)

    def _fill_window(self, holder: int) -> None:
        host = self._cluster.host_list[holder]
        waiting = self._held_back[host]
        while waiting and self._sending[host] != self._window and holder not in self.offline:
            if (leg := waiting.popleft()).awaited_by:
                self._sending[host] += 1
                self._launch(leg)
