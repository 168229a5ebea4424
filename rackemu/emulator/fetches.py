"""Bringing an attempt's inputs to its host. A host gets one copy of a block, however many wait for it."""

from dataclasses import dataclass, field
from functools import partial

from simpy import Environment

from rackemu.emulator.causes import Cause, until
from rackemu.emulator.dataflow import Dataflow, Watcher
from rackemu.emulator.holdings import Holdings
from rackemu.emulator.transport import Transfer, Transport
from rackemu.emulator.wiring import Wiring
from rackemu.timeline import Phase


@dataclass(eq=False)
class _Fetch:
    block: int
    node: int
    source: int | None
    waiting: list[Watcher] = field(default_factory=list)
    transfer: Transfer | None = None


class Fetches:
    def __init__(
        self, env: Environment, wiring: Wiring, dataflow: Dataflow, transport: Transport, holdings: Holdings
    ) -> None:
        self._cluster, self._dataflow, self._transport, self._holdings = (
            wiring.cluster,
            dataflow,
            transport,
            holdings,
        )
        self._env, self._wiring = env, wiring
        self._under_way: dict[tuple[int, int], _Fetch] = {}

    def fetch(self, block: int, source: int | None, node: int, cause: Cause, watcher: Watcher) -> None:
        """For a block that the node lacks. The watcher hears no cause if nobody is left who holds it."""
        key = block, self._cluster.host_list[node]
        if key in self._under_way:
            self._under_way[key].waiting.append(watcher)
        else:
            fetch = self._under_way[key] = _Fetch(block, node, source, [watcher])
            self._advance(fetch, cause)

    def abandon(self, block: int, node: int, watcher: Watcher) -> None:
        key = block, self._cluster.host_list[node]
        fetch = self._under_way.get(key)
        if fetch and watcher in fetch.waiting:
            fetch.waiting.remove(watcher)
            if not fetch.waiting:
                del self._under_way[key]
                if fetch.transfer:
                    self._transport.drop(fetch.transfer, fetch.node)

    def _advance(self, fetch: _Fetch, cause: Cause | None) -> None:
        block, node = fetch.block, fetch.node
        if not fetch.waiting:
            return
        if self._holdings.holds(node, block):
            self._end(fetch, until(self._env.now, cause))
        elif not self._dataflow.watch(
            block, node, until(self._env.now, cause), partial(self._advance, fetch)
        ):
            source = self._holdings.source(block, fetch.source)
            if source is None:
                self._end(fetch, None)
            else:
                arrived, lost = partial(self._arrived, fetch), lambda *_: self._advance(fetch, None)
                fetch.transfer = Transfer(block, Phase.DISTRIBUTE, source, arrived, lost)
                self._transport.send(
                    fetch.transfer, self._wiring.size_bytes[block], [node], until(self._env.now, cause)
                )

    def _arrived(self, fetch: _Fetch, block: int, node: int, cause: Cause) -> None:
        self._holdings.add([block], node)
        self._end(fetch, cause)

    def _end(self, fetch: _Fetch, cause: Cause | None) -> None:
        del self._under_way[fetch.block, self._cluster.host_list[fetch.node]]
        fetch.transfer = None  # it refers back to the fetch
        for watcher in fetch.waiting:
            watcher(cause)
