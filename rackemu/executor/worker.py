"""One Dask worker, as the caller knows it."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import count
from typing import Any

from rackemu.executor.mail import Outbox, received
from rackemu.executor.orders import HEARTBEAT_S, LOST_S, SILENT_S, Cancel, Order, Reply

Answered = Callable[[Reply], None]


class Worker:
    def __init__(self, name: str, address: str, threads: int, on_change: Callable[["Worker"], None]) -> None:
        """`on_change` is called when it starts or stops answering, and when it is lost."""
        self.name, self.address, self.threads, self._on_change = name, address, threads, on_change
        self.is_answering = self.is_lost = False
        self._outbox, self._tickets = Outbox(), count()
        self._waiting: dict[int, tuple[int, Answered]] = {}
        """By ticket: the order's scope, and who waits for it."""
        self._quiet_s = 0.0
        self._listening: asyncio.Task[None] | None = None

    def owes(self, scope: int) -> bool:
        return any(scope == owed for owed, _ in self._waiting.values())

    def order(self, scope: int, order: Order, then: Answered | None = None) -> int:
        """Gives its ticket. Orders wait here for a worker that is not connected yet."""
        ticket = next(self._tickets)
        if not self.is_lost:
            self._outbox.post((ticket, scope, order))
            if then:
                self._waiting[ticket] = scope, then
        return ticket

    def cancel(self, ticket: int) -> None:
        if waiting := self._waiting.pop(ticket, None):
            self.order(waiting[0], Cancel(ticket))

    def forget(self, scope: int) -> None:
        self._waiting = {ticket: entry for ticket, entry in self._waiting.items() if entry[0] != scope}

    def connect(self, opening: Awaitable[Any]) -> None:
        self._listening = asyncio.create_task(self._listen(opening))

    def tick(self) -> None:
        """Silence is counted in the caller's own heartbeats, so that a stall here blames no worker."""
        self._quiet_s += HEARTBEAT_S
        if self._quiet_s > LOST_S and self._listening:
            self._listening.cancel()
        elif self._quiet_s > SILENT_S and self.is_answering:
            self.is_answering = False
            self._on_change(self)

    async def _listen(self, opening: Awaitable[Any]) -> None:
        comm = delivery = None
        try:
            if comm := await opening:
                delivery = asyncio.create_task(self._outbox.deliver(comm))
                async for reply in received(comm):
                    self._hear(reply)
        finally:
            if comm and delivery:
                delivery.cancel()
                comm.abort()
            self.is_answering, self.is_lost = False, True
            self._outbox, self._waiting = Outbox(), {}
            self._on_change(self)

    def _hear(self, reply: Reply | None) -> None:
        self._quiet_s = 0.0
        if not self.is_answering:
            self.is_answering = True
            self._on_change(self)
        if reply and reply.ticket in self._waiting:
            self._waiting.pop(reply.ticket)[1](reply)
