"""Timing a Dask cluster's links and workers, by the same orders that a real run gives."""

import asyncio
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cloudpickle
import numpy as np

from rackemu.errors import PoolError
from rackemu.executor.calls import rest
from rackemu.executor.orders import Call, Fetch, Key, Made, Make, Order, Reply
from rackemu.executor.session import Session
from rackemu.executor.worker import Worker

Pair = tuple[Worker, Worker]
"""A sender and a receiver."""

_LONG_ENOUGH_S = 1.0
"""For TCP to reach its rate, and for a shaper's burst not to count."""
_FIRST_BYTES, _MOST_BYTES, _MOST_IN_ALL = 2**17, 2**26, 2**29
_REPEATS = 21


class Gauges:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def rate(self, pairs: Sequence[Pair]) -> float:
        """Bytes a second, of all these transfers at once."""
        size_bytes, most_bytes = _FIRST_BYTES, max(min(_MOST_BYTES, _MOST_IN_ALL // len(pairs)), _FIRST_BYTES)
        while True:
            seconds = await self._transfer_s(pairs, size_bytes)
            if seconds >= _LONG_ENOUGH_S or size_bytes == most_bytes:
                return size_bytes * len(pairs) / seconds
            size_bytes = min(int(size_bytes * min(1.5 * _LONG_ENOUGH_S / seconds, 16)), most_bytes)

    async def round_trip_s(self, pair: Pair) -> float:
        notice = Fetch(pair[0].address, None, Key(scope := self._session.new_scope(), None, 0))
        return float(statistics.median([await self._ask(pair[1], scope, notice) for _ in range(_REPEATS)]))

    async def overhead_s(self, workers: Sequence[Worker]) -> float:
        """Of a task that does nothing, from its order to its reply."""
        scope, times_s = self._session.new_scope(), []
        # Untimed, as a worker's first task imports modules.
        await asyncio.gather(*(self._ask(worker, scope, _make(rest)) for worker in workers))
        for turn in range(_REPEATS):
            start_s = time.perf_counter()
            await self._ask(workers[turn % len(workers)], scope, _make(rest))
            times_s.append(time.perf_counter() - start_s)
        return statistics.median(times_s)

    async def speeds(self, workers: Sequence[Worker]) -> list[tuple[float, float]]:
        """Each one's flops and bytes a second, while all work at once as they do in a job."""
        scope = self._session.new_scope()
        flops, memory = [
            await asyncio.gather(*(self._ask(worker, scope, _make(gauge)) for worker in workers))
            for gauge in (_flops_per_s, _bytes_per_s)
        ]
        return list(zip(flops, memory))

    async def _transfer_s(self, pairs: Sequence[Pair], size_bytes: int) -> float:
        scope = self._session.new_scope()
        sent, senders = Key(scope, "sent", 0), dict.fromkeys(sender for sender, _ in pairs)
        try:
            noise = _make(partial(_noise, size_bytes), sent)
            await asyncio.gather(*(self._ask(sender, scope, noise) for sender in senders))
            fetches = [
                self._ask(receiver, scope, Fetch(sender.address, sent, Key(scope, "received", place)))
                for place, (sender, receiver) in enumerate(pairs)
            ]
            start_s = time.perf_counter()
            await asyncio.gather(*fetches)
            return time.perf_counter() - start_s
        finally:
            self._session.forget(scope)

    async def _ask(self, worker: Worker, scope: int, order: Order) -> Any:
        replied: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        worker.order(scope, order, replied.set_result)
        while not (await asyncio.wait([replied], timeout=0.1))[0]:
            if lost := self._session.lost_names():
                raise PoolError(f"some Dask workers were lost while they were measured ({lost})")
        if failure := replied.result().failure:
            raise PoolError(f'on the Dask worker "{worker.name}": {failure}')
        return replied.result().report


def _make(call: Callable[[], Made], *makes: Key) -> Make:
    return Make("gauges", Call(None, cloudpickle.dumps(call)), [], makes)


def _noise(size_bytes: int) -> Made:
    """Zeros could be compressed on the way."""
    return Made([np.random.default_rng(0).random(size_bytes // 8)])


def _flops_per_s() -> Made:
    square = np.ones((600, 600))
    return Made([], 2 * len(square) ** 3 * _calls_per_s(partial(np.matmul, square, square)))


def _bytes_per_s() -> Made:
    tall = np.ones((4096, 1024))
    return Made([], tall.nbytes * _calls_per_s(partial(np.matmul, tall, tall[0])))


def _calls_per_s(call: Callable[[], object]) -> float:
    """By the wall clock, so that workers which share cores show it."""
    call()
    start_s, calls = time.perf_counter(), 0
    while (spent_s := time.perf_counter() - start_s) < _LONG_ENOUGH_S / 2:
        call()
        calls += 1
    return calls / spent_s
