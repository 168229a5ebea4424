"""Dask's connections to the agents, which carry the blocks. Each transfer has one to itself, as a flow."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any

from distributed.comm import connect

from rackemu.executor.orders import LOST_S

HANDLER = "rackemu"
"""The name under which a Dask worker's own server hands a connection to its agent."""
_MOST_TO_ONE, _MOST_IN_ALL = 16, 512
"""A process may open only so many files. Further transfers wait for a free connection."""
_RETRY_S = 0.05


class Connections:
    def __init__(self, session: str, workers: int, security: Mapping[str, Any]) -> None:
        self._session, self._security = session, security
        self._idle: defaultdict[str, list[Any]] = defaultdict(list)
        each = max(min(_MOST_TO_ONE, _MOST_IN_ALL // workers), 2)
        self._room: defaultdict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(each))

    async def open(self, address: str, **greeting: Any) -> Any:
        comm = await connect(address, **self._security)
        await comm.write({"op": HANDLER, "reply": False, "session": self._session, **greeting})
        return comm

    async def ask(self, address: str, request: Any, answers: int, take: Callable[[Any], None]) -> None:
        """Hands each answer to `take`. It tries again while the agent is not up, or until called off."""
        give_up_at = time.monotonic() + 2 * LOST_S
        taken = 0
        while True:
            try:
                async with self._room[address], self._borrowed(address) as comm:
                    await comm.write(request)
                    while taken < answers:
                        take(await comm.read())
                        taken += 1
                    return
            except OSError:
                if taken or time.monotonic() > give_up_at:
                    raise
                await asyncio.sleep(_RETRY_S)

    def close(self) -> None:
        while self._idle:
            for comm in self._idle.popitem()[1]:
                comm.abort()

    @asynccontextmanager
    async def _borrowed(self, address: str) -> AsyncIterator[Any]:
        comm = self._idle[address].pop() if self._idle[address] else await self.open(address)
        try:
            yield comm
        except BaseException:  # closing is what stops a sender
            comm.abort()
            raise
        self._idle[address].append(comm)
