"""Timing real numpy products on real processes."""

import math
import os
import socket
import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from rackemu import limits
from rackemu.codes.decoder import product_cost
from rackemu.emulator.stopwatch import one_blas_thread
from rackemu.errors import InputError
from rackemu.machine import available_bytes
from rackemu.runs.parallel.pool import Call, SharedInput, WorkerPool
from rackemu.units import show_bytes

Shape = tuple[int, int, int]
"""A product's rows, depth and columns."""
Process = tuple[str, int]
"""Its machine's name, and its id there."""

_LINE_UP_S = 0.02
"""A process waits this long before it starts, so that a round's other tasks find it busy."""
_PATIENCE_S = 30
"""How long a round waits for a process that has not taken its task."""


class Timing(NamedTuple):
    round: int
    machine: int
    """Machines, and the workers of each, are numbered from 0 in the order of their names and process ids."""
    worker: int
    duration_s: float


class _Bench:
    """One process's matrices, made on first use."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._product: partial[object] | None = None
        self._round: int | None = None

    def time_once(self, number: int) -> tuple[Process, float] | None:
        """Who ran it, and the wall time: waiting for a core is what makes a straggler.

        None if this process has already had its turn in the round.
        """
        time.sleep(_LINE_UP_S)
        if self._round == number:
            return None
        self._round = number
        with one_blas_thread():
            if self._product is None:
                rows, depth, columns = self._shape
                a, b = map(np.random.default_rng(0).standard_normal, [(rows, depth), (depth, columns)])
                self._product = partial(np.matmul, a, b, out=np.empty((rows, columns)))
                self._product()
            start_s = time.perf_counter()
            self._product()
            return (socket.gethostname(), os.getpid()), time.perf_counter() - start_s


def record(pool: WorkerPool, shape: Shape, rounds: int) -> Iterator[list[Timing]]:
    """Round by round. In each, every process computes the same product at once, on one BLAS thread."""
    if not 1 <= rounds <= limits.TRIALS:
        raise InputError(f"rounds = {rounds}: expected a whole number from 1 to {limits.TRIALS:,}")
    needed_bytes = product_cost(*shape).touched_bytes
    if not pool.is_remote and needed_bytes * pool.jobs_wanted > available_bytes() / 2:
        raise InputError(
            f"{pool.jobs_wanted} processes would each need {show_bytes(needed_bytes)} for their matrices, "
            f"and {show_bytes(available_bytes())} is free; choose a smaller shape or fewer jobs"
        )
    pool.alone_s = 0.0
    pool.takes(needed_bytes)  # starts the processes, so that `slots` counts them
    shared = SharedInput(_Bench(shape))

    def one_round(number: int) -> list[tuple[Process, float]]:
        timed: list[tuple[Process, float]] = []
        task, deadline_s = Call(None, shared, partial(_Bench.time_once, number=number)), math.inf
        while (absent := pool.slots - len(timed)) > 0 and time.monotonic() < deadline_s:
            timed += (result for _, result, _ in pool.completed([task] * absent) if result)
            deadline_s = min(deadline_s, time.monotonic() + _PATIENCE_S)
        return sorted(timed)

    machines: dict[str, dict[int, int]] = {}

    def numbered(host: str, pid: int) -> tuple[int, int]:
        workers = machines.setdefault(host, {})
        return list(machines).index(host), workers.setdefault(pid, len(workers))

    for process, _ in one_round(-1):  # their start is not what is being recorded
        numbered(*process)
    for number in range(rounds):
        yield [Timing(number, *numbered(*process), seconds) for process, seconds in one_round(number)]
