"""What runs on a Dask worker: it keeps blocks, computes, and fetches from other agents, all to order.

An agent lives as long as its connection to the caller. However the caller ends, nothing stays behind.
"""

import asyncio
import pickle
import time
import traceback
from collections import defaultdict
from collections.abc import Coroutine, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from distributed.protocol import to_serialize

from rackemu.executor.connections import HANDLER, Connections
from rackemu.executor.mail import Outbox, received
from rackemu.executor.orders import HEARTBEAT_S, Cancel, Fetch, Forget, Key, Made, Make, Order, Reply
from rackemu.version import __version__

agents: dict[tuple[str, str], "Agent"] = {}
"""By worker's address and session."""


def install(dask_worker: Any) -> str:
    async def serve(comm: Any, session: str, workers: int = 0) -> None:
        """The caller gives the number of `workers`. All other connections are for blocks."""
        name = dask_worker.address, session
        try:
            if workers:
                agents[name] = Agent(Connections(session, workers, dask_worker.connection_args))
                await agents[name].obey(comm)
            elif name in agents:
                await agents[name].answer(comm)
        finally:
            comm.abort()
            if workers:
                agents.pop(name).close()

    dask_worker.handlers[HANDLER] = serve
    return __version__


class _Scope:
    def __init__(self) -> None:
        self.blocks: dict[Key, Any] = {}
        self.arrivals: defaultdict[Key, asyncio.Event] = defaultdict(asyncio.Event)
        self.pieces: defaultdict[Key, asyncio.Queue[Any]] = defaultdict(asyncio.Queue)
        self.calls: dict[Key, bytes] = {}
        self.loaded: dict[Key, Any] = {}
        self.begun: dict[Key, Future[Made]] = {}
        self.tasks: set[asyncio.Task[Any]] = set()


class Agent:
    def __init__(self, connections: Connections) -> None:
        self._connections, self._outbox = connections, Outbox()
        self._scopes: defaultdict[int, _Scope] = defaultdict(_Scope)
        self._forgotten: set[int] = set()
        self._orders: dict[int, asyncio.Task[Any]] = {}
        self._threads: defaultdict[Hashable, ThreadPoolExecutor] = defaultdict(
            partial(ThreadPoolExecutor, 1, "rackemu")
        )
        self._served: set[Any] = set()

    async def obey(self, comm: Any) -> None:
        chores = [asyncio.create_task(chore) for chore in (self._outbox.deliver(comm), self._beat())]
        try:
            async for ticket, scope, order in received(comm):
                self._take(ticket, scope, order)
        finally:
            for chore in chores:
                chore.cancel()

    async def answer(self, comm: Any) -> None:
        """Serves one connection's requests, to get a block or to put one."""
        self._served.add(comm)
        try:
            with suppress(OSError):
                while True:
                    request = await comm.read()
                    key = Key(*pickle.loads(request.pop("key")))
                    if key.scope in self._forgotten:
                        return
                    serving = self._start(key.scope, self._serve(comm, key, **request))
                    del request  # it may hold a block
                    await asyncio.wait([serving])
                    if serving.cancelled() or serving.exception():
                        return
        finally:
            self._served.discard(comm)

    def close(self) -> None:
        for scope in list(self._scopes):
            self._forget(scope)
        for thread in self._threads.values():
            thread.shutdown(wait=False, cancel_futures=True)
        for comm in self._served:
            comm.abort()
        self._connections.close()

    async def _beat(self) -> None:
        while True:
            self._outbox.post(None)
            await asyncio.sleep(HEARTBEAT_S)

    def _take(self, ticket: int, scope: int, order: Order) -> None:
        if isinstance(order, Forget):
            self._forget(order.scope)
        elif isinstance(order, Cancel):
            if order.ticket in self._orders:
                self._orders[order.ticket].cancel()
        else:
            if isinstance(order, Make) and order.call.key and order.call.pickled:  # even if it is called off
                self._scopes[order.call.key.scope].calls[order.call.key] = order.call.pickled
            work = self._make(order) if isinstance(order, Make) else self._fetch(order)
            task = self._orders[ticket] = self._start(scope, work)
            task.add_done_callback(partial(self._reply, ticket))

    def _start(self, scope: int, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task, tasks = asyncio.create_task(work), self._scopes[scope].tasks
        tasks.add(task)
        task.add_done_callback(tasks.discard)
        return task

    def _reply(self, ticket: int, task: asyncio.Task[Any]) -> None:
        del self._orders[ticket]
        if task.cancelled():
            return
        if error := task.exception():
            place = traceback.extract_tb(error.__traceback__)[-1]
            failure = f"{type(error).__name__}: {error} (in {place.name}, line {place.lineno})"
            self._outbox.post(Reply(ticket, failure=failure))
        else:
            self._outbox.post(Reply(ticket, task.result()))

    def _forget(self, scope: int) -> None:
        self._forgotten.add(scope)
        for task in self._scopes.pop(scope, _Scope()).tasks:
            task.cancel()

    async def _block(self, key: Key) -> Any:
        scope = self._scopes[key.scope]
        if key not in scope.blocks:
            await scope.arrivals[key].wait()
        return scope.blocks[key]

    def _keep(self, key: Key, block: Any) -> None:
        scope = self._scopes[key.scope]
        scope.blocks[key] = block
        if key in scope.arrivals:
            scope.arrivals.pop(key).set()

    async def _make(self, order: Make) -> Any:
        making = self._scopes[order.once.scope].begun.get(order.once) if order.once else None
        if not making or making.cancelled():
            making = await self._begin(order)
            if order.once:
                self._scopes[order.once.scope].begun[order.once] = making
        made = await asyncio.wrap_future(making)
        for name, block in zip(order.makes, made.blocks):
            self._keep(name, block)
        return made.report

    async def _begin(self, order: Make) -> Future[Made]:
        inputs = [await self._block(key) for key in order.reads]
        key = order.call.key
        scope = self._scopes[key.scope] if key else _Scope()

        def run() -> Made:
            if key and key not in scope.loaded:  # in the thread, as it may import modules
                scope.loaded[key] = pickle.loads(scope.calls[key])
            call = scope.loaded[key] if key else pickle.loads(order.call.pickled)
            with np.errstate(all="ignore"):  # a wild decode is for the check to refuse
                made: Made = call(*inputs)
            return made

        return self._threads[order.thread].submit(run)

    async def _fetch(self, order: Fetch) -> float:
        """Gives the seconds that it took."""
        start_s, pieces = time.perf_counter(), list[Any]()

        def take(answer: dict[str, Any]) -> None:
            pieces.append(answer)
            if order.passes_on:
                self._scopes[order.passes_on.scope].pieces[order.passes_on].put_nowait(answer)

        request = {
            "key": pickle.dumps(tuple(order.source or order.target)),
            "pieces": order.pieces if order.source else 0,
            "is_passed_on": order.is_passed_on,
        }
        await self._connections.ask(order.address, request, order.pieces, take)
        if order.source and order.pieces == 1:
            self._keep(order.target, pieces[0]["piece"])
        elif order.source:
            joined = np.concatenate([answer["piece"] for answer in pieces])
            self._keep(order.target, joined.reshape(pieces[0]["shape"]))
        return time.perf_counter() - start_s

    async def _serve(
        self, comm: Any, key: Key, pieces: int = 0, is_passed_on: bool = False, put: Any = None
    ) -> None:
        if put is not None:
            self._keep(key, put)
        if not pieces:
            await comm.write({})
        elif is_passed_on:
            for _ in range(pieces):
                answer = await self._scopes[key.scope].pieces[key].get()
                await comm.write(answer | {"piece": to_serialize(answer["piece"])})
        elif pieces == 1:
            await comm.write({"piece": to_serialize(await self._block(key))})
        else:
            block = await self._block(key)
            for piece in np.array_split(block.ravel(), pieces):
                await comm.write({"piece": to_serialize(piece), "shape": block.shape})
