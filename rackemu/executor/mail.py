"""Small messages over one of Dask's connections. Those that come together travel together."""

import asyncio
import pickle
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any


class Outbox:
    def __init__(self) -> None:
        self._messages: list[Any] = []
        self._is_due = asyncio.Event()

    def post(self, message: Any) -> None:
        self._messages.append(message)
        self._is_due.set()

    async def deliver(self, comm: Any) -> None:
        """Until the connection ends, which its reader notices."""
        with suppress(OSError):
            while await self._is_due.wait():
                self._is_due.clear()
                batch, self._messages = self._messages, []
                await comm.write(pickle.dumps(batch))


async def received(comm: Any) -> AsyncIterator[Any]:
    """Until the connection ends."""
    with suppress(OSError):
        while True:
            for message in pickle.loads(await comm.read()):
                yield message
