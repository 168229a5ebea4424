"""Sending calls to the workers of a Dask cluster."""

import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from importlib.metadata import version
from typing import Any

from rackemu.errors import PoolError
from rackemu.executor.clients import UNSTAFFED_S, check_version, client_at, unstaffed
from rackemu.runs.parallel.executors import unload


class DaskExecutor:
    def __init__(self, address: str) -> None:
        from distributed import KilledWorker  # here, so that a missing Dask is first reported in plain words

        self.lost: tuple[type[BaseException], ...] = (KilledWorker, ConnectionError)
        self._address, self._slots, self._counted_at = address, 0, -float("inf")
        with ExitStack() as stack:
            self._client = stack.enter_context(client_at(address))
            self._executor = self._client.get_executor(pure=False)
            self.slots()
            for worker, found in self._client.run(version, "rackemu", on_error="return").items():
                check_version(worker, found)
            self._disconnect = stack.pop_all().close

    def slots(self) -> int:
        """The workers there are now. If there are none it waits for one."""
        if time.monotonic() > self._counted_at + 1:
            try:
                self._client.wait_for_workers(1, timeout=UNSTAFFED_S)
                self._slots = max(1, len(self._client.nthreads()))
            except TimeoutError:
                raise unstaffed(self._address) from None
            except (OSError, RuntimeError):
                raise PoolError(f"the scheduler at {self._address} no longer answers") from None
            self._counted_at = time.monotonic()
        return self._slots

    def store(self, key: str, pickled: bytes) -> Any:
        """The scheduler keeps the bytes. Scattered ones would be lost with the worker that held them."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(bytes, pickled, key=f"rackemu-{key}")

    def discard(self, stored: Any) -> None:
        stored.release()

    def submit(self, call: Callable[..., Any], *args: Any) -> Future[Any]:
        future: Future[Any] = self._executor.submit(call, *args)
        return future

    def close(self) -> None:
        with suppress(Exception):  # the scheduler may be gone
            self._executor.shutdown(wait=False)
            self._client.run(unload, wait=True, on_error="ignore")
        self._disconnect()
