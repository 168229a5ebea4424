"""The caller's side of a Dask cluster: an agent on every worker, and a thread that talks to them."""

import asyncio
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, Self, TypeVar

from distributed.protocol import to_serialize

from rackemu.arrays import Floats
from rackemu.errors import PoolError
from rackemu.executor.agent import install
from rackemu.executor.clients import CONNECT_S, UNSTAFFED_S, check_version, unstaffed
from rackemu.executor.connections import Connections
from rackemu.executor.orders import HEARTBEAT_S, Forget, Key
from rackemu.executor.worker import Worker
from rackemu.names import natural_key

T = TypeVar("T")
_LOOK_S = 0.002
_NAMED = 5


class Session:
    """Its coroutines run in its own thread, by way of `call`."""

    def __init__(self, client: Any) -> None:
        self._client, self._loop = client, asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="rackemu", daemon=True)
        self._scopes = count()
        self._failure: asyncio.Future[None] = self._loop.create_future()
        self._connections: Connections | None = None
        self.workers: list[Worker] = []
        """In the natural order of their names."""
        self.listeners: list[Callable[[Worker], None]] = []
        self._thread.start()
        try:
            self.call(self._open())
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, work: Coroutine[Any, Any, T]) -> T:
        """Waits for it. Ctrl-C calls it off."""
        future = asyncio.run_coroutine_threadsafe(self._unless_failed(work), self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def close(self) -> None:
        """Ends every connection, and so every agent."""
        if self._thread.is_alive():
            asyncio.run_coroutine_threadsafe(self._close(), self._loop)
            if threading.current_thread() is not self._thread:  # the garbage collector may call from there
                self._thread.join()
                self._loop.close()

    def lost_names(self) -> str:
        names = [f'"{worker.name}"' for worker in self.workers if worker.is_lost]
        more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
        return ", ".join(names[:_NAMED]) + more

    def new_scope(self) -> int:
        return next(self._scopes)

    def forget(self, scope: int) -> None:
        for worker in self.workers:
            worker.forget(scope)
            worker.order(scope, Forget(scope))

    async def put(self, worker: Worker, key: Key, block: Floats) -> None:
        await self._ask(worker, key, put=to_serialize(block))

    async def get(self, worker: Worker, key: Key) -> Floats:
        block: Floats = (await self._ask(worker, key, pieces=1))["piece"]
        return block

    async def until(self, is_met: Callable[[], bool], patience_s: float = float("inf")) -> None:
        give_up_at = time.monotonic() + patience_s
        while not is_met() and time.monotonic() < give_up_at:
            await asyncio.sleep(_LOOK_S)

    async def muster(self, patience_s: float = 0.0) -> None:
        """Waits for a first worker. The others get `patience_s`, and half as long again as it took."""
        start_s = time.monotonic()
        await self.until(lambda: any(worker.is_answering for worker in self.workers))
        await self.until(
            lambda: all(worker.is_answering or worker.is_lost for worker in self.workers),
            patience_s + (time.monotonic() - start_s) / 2,
        )

    async def _ask(self, worker: Worker, key: Key, **request: Any) -> dict[str, Any]:
        assert self._connections
        answers: list[dict[str, Any]] = []
        request["key"] = pickle.dumps(tuple(key))
        await self._connections.ask(worker.address, request, 1, answers.append)
        return answers[0]

    async def _unless_failed(self, work: Coroutine[Any, Any, T]) -> T:
        task = asyncio.create_task(work)
        try:
            either: list[asyncio.Future[Any]] = [task, self._failure]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if self._failure.done():
                self._failure.result()
            return task.result()
        finally:
            task.cancel()

    def _fail(self, error: Exception) -> None:
        if not self._failure.done():
            self._failure.set_exception(error)
            self._failure.exception()  # or asyncio would log it, where no call is waiting

    async def _open(self) -> None:
        described = await self._described_workers()
        security = self._client.security.get_connection_args("client")
        self._connections = Connections(uuid.uuid4().hex, len(described), security)
        for address, about in described.items():
            self.workers.append(Worker(str(about["name"]), address, about["nthreads"], self._on_change))
        self.workers.sort(key=lambda worker: natural_key(worker.name))
        for worker in self.workers:
            worker.connect(self._reach(worker.address))
        self._watching = asyncio.create_task(self._watch())

    async def _described_workers(self) -> dict[str, Any]:
        give_up_at = time.monotonic() + UNSTAFFED_S
        while time.monotonic() < give_up_at:
            asking = _in_a_thread(partial(self._client.scheduler_info, n_workers=-1))
            try:
                described = await asyncio.wait_for(asking, CONNECT_S)
            except (OSError, RuntimeError):
                raise _no_scheduler() from None
            if not described or self._client.status != "running":
                raise _no_scheduler()
            if described["workers"]:
                return dict(described["workers"])
            await asyncio.sleep(HEARTBEAT_S)
        raise unstaffed(self._client.scheduler.address)

    async def _reach(self, address: str) -> Any:
        """A connection to a new agent there, or None. Each worker is asked alone, as any may be frozen."""
        assert self._connections
        asking = partial(self._client.run, install, workers=[address], on_error="return")
        with suppress(OSError, RuntimeError, KeyError):
            found = (await _in_a_thread(asking))[address]
            if not isinstance(found, OSError):
                try:
                    check_version(address, found)
                except PoolError as error:
                    return self._fail(error)
                return await self._connections.open(address, workers=len(self.workers))
        return None

    async def _watch(self) -> None:
        while self._client.status == "running":
            await asyncio.sleep(HEARTBEAT_S)
            for worker in self.workers:
                worker.tick()
        self._fail(_no_scheduler())

    def _on_change(self, worker: Worker) -> None:
        if worker.is_lost and self._client.status != "running":
            self._fail(_no_scheduler())
        elif all(worker.is_lost for worker in self.workers):
            self._fail(PoolError("all the Dask workers were lost; they, or their scheduler, have stopped"))
        for listener in self.listeners:
            listener(worker)

    async def _close(self) -> None:
        self._fail(PoolError("it has been closed"))
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others, timeout=HEARTBEAT_S)
        if self._connections:
            self._connections.close()
        self._loop.stop()


def _no_scheduler() -> PoolError:
    return PoolError("the Dask scheduler no longer answers")


def _in_a_thread(call: Callable[[], T]) -> "asyncio.Future[T]":
    """Unlike those of a pool, this thread does not hold up Python's exit if the call never returns."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(future)
