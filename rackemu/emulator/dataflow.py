"""One trial's way through the Plan: what is made, what has arrived, and what is no longer wanted."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Protocol

from rackemu.emulator.causes import START, Cause
from rackemu.emulator.holdings import Holdings
from rackemu.emulator.nodes import Nodes, Operation
from rackemu.emulator.transport import Transfer, Transport
from rackemu.emulator.wiring import Wiring
from rackemu.emulator.workload import Workload
from rackemu.timeline import Phase

_OPEN, _MADE, _DROPPED, _LOST = range(4)
_ENCODE, _DISTRIBUTE, _COMPUTE, _COLLECT = map(
    int, (Phase.ENCODE, Phase.DISTRIBUTE, Phase.COMPUTE, Phase.COLLECT)
)

Watcher = Callable[[Cause | None], None]
"""Told that a wait is over: by this cause, or with none in vain."""


class Listener(Protocol):
    """Hears of a collector's results, as the Plan makes and sends them."""

    def on_planned_result(self, index: int, cause: Cause) -> None: ...

    def on_planned_loss(self, index: int) -> None: ...


class Dataflow:
    def __init__(
        self,
        wiring: Wiring,
        nominal_s: Sequence[float],
        nodes: Nodes,
        submit: Callable[[Operation, int, int], None],
        transport: Transport,
        holdings: Holdings,
    ) -> None:
        self._wiring, self._nominal_s, self._host_of = wiring, nominal_s, wiring.cluster.host_list
        self._nodes, self._transport, self._holdings = nodes, transport, holdings
        self._submit = submit
        self.listeners: Sequence[Listener] = ()
        """One for each of the Plan's posts."""
        self.workload = Workload(wiring.task_counts, nodes)
        self.task_s: dict[int, float] = {}
        """By finished task: the time that it took of its worker."""
        self.hold_task: Callable[[int, Cause], None] | None = None
        """If set, it gets each task that is ready, in place of the task's worker."""
        self._state = [_OPEN] * wiring.blocks
        self._waiting = wiring.input_counts.copy()
        self._open_uses = wiring.use_counts.copy()
        """By delivery; 0 once it has arrived or never will."""
        self._open_deliveries = wiring.delivery_counts.copy()
        self._operations: dict[int, Operation] = {}
        self._transfers: dict[int, Transfer] = {}
        self._block_watchers: defaultdict[int, list[Watcher]] = defaultdict(list)
        self._delivery_watchers: defaultdict[int, list[Watcher]] = defaultdict(list)

    @property
    def is_untouched(self) -> bool:
        return self._open_uses == self._wiring.use_counts

    def catch_up(self, other: "Dataflow") -> None:
        """With one whose tasks were held back, and that has nothing else under way."""
        self._state[:], self._waiting[:], self._open_uses[:] = other._state, other._waiting, other._open_uses

    def start(self, cause: Cause = START) -> None:
        for block in self._wiring.ready_at_start:
            if block not in self._operations:
                self.run(block, cause)

    def publish(self, block: int, cause: Cause) -> None:
        """The block is made: it goes to every host that still wants it."""
        wiring, open_uses, wiped = self._wiring, self._open_uses, self._holdings.wiped
        self._state[block] = _MADE
        self._holdings.made[block] = True
        home, local, receivers = wiring.node[block], None, []
        home_host = self._host_of[home]
        for delivery in range(wiring.first_delivery[block], wiring.first_delivery[block + 1]):
            if open_uses[delivery]:
                host = wiring.host[delivery]
                if host == home_host:
                    local = delivery
                elif host not in wiped:
                    receivers.append(wiring.receiver[delivery])
        if receivers:
            phase = _DISTRIBUTE if wiring.phase[block] == _ENCODE else _COLLECT
            transfer = self._transfers[block] = Transfer(block, phase, home, self._arrive, self._strand)
            self._transport.send(transfer, wiring.size_bytes[block], receivers, cause)
        if local is not None:
            self._arrive(block, home, cause)
        if self.workload.listeners or self._block_watchers:
            self._settled(block, cause)

    def release(self, block: int, node: int) -> None:
        """One reader at the node can do without the block. Work that nobody waits for any more stops."""
        delivery = self._wiring.delivery(block, node)
        if delivery is None or not self._open_uses[delivery]:
            return
        self._open_uses[delivery] -= 1
        if self._open_uses[delivery]:
            return
        if block in self._transfers:
            self._transport.drop(self._transfers[block], self._wiring.receiver[delivery])
        elif self._state[block] == _OPEN:
            self._open_deliveries[block] -= 1
            if not self._open_deliveries[block]:
                self._drop(block)
        if self._delivery_watchers:
            _wake(self._delivery_watchers, delivery, None)

    def lose(self, block: int) -> None:
        """The block will never be made."""
        if self._state[block] == _OPEN:
            wiring = self._wiring
            self._state[block] = _LOST
            self._operations.pop(block, None)
            for delivery in range(wiring.first_delivery[block], wiring.first_delivery[block + 1]):
                self._strand(block, wiring.receiver[delivery])
            self._settled(block, None)

    def abandon(self, block: int) -> None:
        """Its node has crashed on a host that lives on, and which no longer needs to get the inputs."""
        if self._state[block] == _OPEN:
            self.lose(block)
            self._release_inputs(block)

    def watch(self, block: int, node: int, cause: Cause, watcher: Watcher) -> bool:
        """Waits for the Plan to bring the block to the node's host, or else to make it, if it still will."""
        wiring = self._wiring
        delivery = wiring.delivery(block, node)
        if (
            delivery is not None
            and self._open_uses[delivery]
            and wiring.host[delivery] not in self._holdings.wiped
        ):
            self._delivery_watchers[delivery].append(watcher)
        elif self._state[block] == _OPEN and not wiring.is_preloaded[block]:
            self._block_watchers[block].append(watcher)
        elif self._can_make_again(block):  # it was called off along with its planned readers
            self._state[block], self._waiting[block] = _OPEN, 0
            self._block_watchers[block].append(watcher)
            self.run(block, cause)
        else:
            return False
        return True

    def _arrive(self, block: int, node: int, cause: Cause) -> None:
        wiring, waiting = self._wiring, self._waiting
        delivery: int | None
        if wiring.delivery_counts[block] == 1:  # as for every result
            delivery = wiring.first_delivery[block]
            self._transfers.pop(block, None)
        else:
            delivery = wiring.delivery(block, node)
        assert delivery is not None
        self._open_uses[delivery] = 0
        self._holdings.delivered[delivery] = True
        for use in range(wiring.first_use[delivery], wiring.first_use[delivery + 1]):
            reader = wiring.reader[use]
            if wiring.is_collector[use]:
                self.listeners[reader].on_planned_result(wiring.index[use], cause)
            else:
                waiting[reader] -= 1
                if not waiting[reader]:
                    self.run(reader, cause)
        if self._delivery_watchers:
            _wake(self._delivery_watchers, delivery, cause)

    def run(self, block: int, cause: Cause, may_hold: bool = True) -> None:
        if self._state[block] == _OPEN:
            wiring = self._wiring
            if wiring.is_slice[block]:
                self.publish(block, cause)
            elif self.hold_task and may_hold and wiring.phase[block] == _COMPUTE:
                self.hold_task(block, cause)
            else:
                operation = self._operations[block] = Operation(
                    wiring.node[block], block, wiring.phase[block], self._nominal_s[block], cause, self._ended
                )
                self._submit(operation, wiring.turn[block], block)

    def _ended(self, operation: Operation, is_done: bool) -> None:
        block = operation.block
        if not is_done:
            return self.lose(block)
        del self._operations[block]
        if operation.phase == _COMPUTE:
            self.task_s.setdefault(block, operation.taken_s)
        return self.publish(block, operation.cause)

    def _drop(self, block: int) -> None:
        self._state[block] = _DROPPED
        if block in self._operations:
            self._nodes.call_off(self._operations.pop(block))
        self._release_inputs(block)
        self._settled(block, None)

    def _release_inputs(self, block: int) -> None:
        for source in self._wiring.inputs(block) if self._waiting[block] else ():
            self.release(source, self._wiring.node[block])

    def _can_make_again(self, block: int) -> bool:
        wiring, node = self._wiring, self._wiring.node[block]
        is_chunk = self._state[block] == _DROPPED and wiring.phase[block] == _ENCODE
        return is_chunk and self._holdings.first_lacking(node, wiring.inputs(block)) is None

    def _strand(self, block: int, node: int) -> None:
        """The block will never reach the node's host."""
        wiring = self._wiring
        delivery = wiring.delivery(block, node)
        if delivery is None or not self._open_uses[delivery]:
            return
        self._open_uses[delivery] = 0
        for use in range(wiring.first_use[delivery], wiring.first_use[delivery + 1]):
            if wiring.is_collector[use]:
                self.listeners[wiring.reader[use]].on_planned_loss(wiring.index[use])
            else:
                self.lose(wiring.reader[use])
        _wake(self._delivery_watchers, delivery, None)

    def _settled(self, block: int, cause: Cause | None) -> None:
        """It is made, or never will be."""
        node = self._wiring.node[block]
        if self._wiring.phase[block] == _COMPUTE and node < self._wiring.cluster.workers:
            self.workload.remove(node, cause)
        if block in self._block_watchers:
            _wake(self._block_watchers, block, cause)


def _wake(watchers: dict[int, list[Watcher]], key: int, cause: Cause | None) -> None:
    for watcher in watchers.pop(key, ()):
        watcher(cause)
