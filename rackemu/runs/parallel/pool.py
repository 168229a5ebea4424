"""Running calls here, on local cores or on Dask, through one interface."""

import time
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from functools import cached_property, partial
from multiprocessing import current_process
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

from rackemu import limits
from rackemu.errors import InputError, PoolError
from rackemu.machine import available_bytes

if TYPE_CHECKING:
    from rackemu.runs.parallel.executors import LocalExecutor
    from rackemu.runs.parallel.on_dask import DaskExecutor

T = TypeVar("T")
Progress = Callable[[int, int], None]
"""Told how many are done, and how many there will be."""

ALONE_S = 1.0
"""With no number of jobs given, this much work is done in this process, so that a short run starts none."""
_PROCESS_BYTES = 150e6
_MEMORY_SHARE = 0.8
_INLINE_BYTES = 50_000
_MOST_LOSSES = 3


class SharedInput(Generic[T]):
    """What many calls work on. It reaches each process once."""

    def __init__(self, value: T, memory_bytes: float = 0.0) -> None:
        self.value, self.key = value, uuid.uuid4().hex
        self.memory_bytes = memory_bytes
        """What a process needs to work on it."""
        self.sent: Any = None


class Call(NamedTuple):
    label: Any
    """Comes back with the result."""
    shared: SharedInput[Any]
    function: Callable[[Any], Any]
    """Takes the shared value."""
    losses: int = 0
    """How often its process was killed."""


class WorkerPool:
    """`jobs` processes, a Dask cluster, or by default all the cores."""

    def __init__(self, jobs: int | None = None, scheduler: str | None = None) -> None:
        if jobs is not None and (type(jobs) is not int or not 1 <= jobs <= limits.JOBS):
            raise InputError(f"jobs = {jobs!r}: expected a whole number from 1 to {limits.JOBS:,}")
        if jobs and scheduler is not None:
            raise InputError("give jobs or a scheduler, not both: a Dask cluster uses all its workers")
        self._jobs, self._scheduler = jobs, scheduler
        self._executor: LocalExecutor | DaskExecutor | None = None
        self._room_bytes = float("inf")
        self.alone_s = 0.0 if jobs else ALONE_S
        """The work still to be done in this process before others start."""

    def __enter__(self) -> Self:
        if self._scheduler is not None:
            from rackemu.runs.parallel.on_dask import DaskExecutor

            self._executor = DaskExecutor(self._scheduler)
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor:
            self._executor.close()
            self._executor = None

    @property
    def slots(self) -> int:
        """How many calls run at once."""
        return self._executor.slots() if self._executor else 1

    @property
    def most_slots(self) -> int:
        """How many will, once the processes have started."""
        return self._executor.slots() if self._executor else self.jobs_wanted

    @property
    def is_remote(self) -> bool:
        return self._scheduler is not None

    @cached_property
    def jobs_wanted(self) -> int:
        if current_process().daemon:  # it may have no children
            return 1
        if self._jobs:
            return self._jobs
        from loky import cpu_count

        return int(cpu_count())

    def takes(self, memory_bytes: float) -> bool:
        """Whether calls that need this much memory leave this process. It starts the processes that fit."""
        if not self._executor and self.alone_s <= 0 and self.jobs_wanted > 1:
            free_bytes = _MEMORY_SHARE * available_bytes()
            jobs = min(self.jobs_wanted, int(free_bytes / (_PROCESS_BYTES + memory_bytes)))
            if jobs > 1:
                from rackemu.runs.parallel.executors import LocalExecutor

                self._executor, self._room_bytes = LocalExecutor(jobs), free_bytes / jobs - _PROCESS_BYTES
        return self._executor is not None and memory_bytes <= self._room_bytes

    def completed(self, calls: Iterable[Call], queued: int = 2) -> Iterator[tuple[Any, Any, float]]:
        """Each call's label, result and seconds, as it finishes.

        Calls are drawn only as they are needed: `queued` for each process, so that none waits for the next.
        """
        running: dict[Future[Any], Call] = {}
        try:
            for call in calls:
                if not self.takes(call.shared.memory_bytes):
                    result, seconds = _timed(call.function, call.shared.value)
                    self.alone_s -= seconds
                    yield call.label, result, seconds
                    continue
                running[self._submit(call)] = call
                while len(running) >= queued * self.slots:
                    yield from self._finished(running)
            while running and self.slots:
                yield from self._finished(running)
        finally:
            if self.is_remote:  # local processes are about to be ended
                for future in running:
                    future.cancel()

    def _submit(self, call: Call) -> Future[Any]:
        # By value where need be, so that a user's own scheme needs no file at the other end.
        from cloudpickle import dumps

        from rackemu.runs.parallel.executors import perform

        assert self._executor
        shared = call.shared
        if shared.sent is None:
            shared.sent = dumps(shared.value)
            if len(shared.sent) > _INLINE_BYTES:
                shared.sent = self._executor.store(shared.key, shared.sent)
                weakref.finalize(shared, self._executor.discard, shared.sent)
        return self._executor.submit(perform, shared.key, shared.sent, dumps(partial(_timed, call.function)))

    def _finished(self, running: dict[Future[Any], Call]) -> Iterator[tuple[Any, Any, float]]:
        assert self._executor
        lost: tuple[type[BaseException], ...] = (CancelledError, *self._executor.lost)
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            try:
                result, seconds = future.result()
            except lost:
                return self._run_again(running)
            yield running.pop(future).label, result, seconds

    def _run_again(self, running: dict[Future[Any], Call]) -> None:
        """On new local processes. Dask has already tried other workers."""
        from rackemu.runs.parallel.executors import LocalExecutor

        if not isinstance(self._executor, LocalExecutor):
            raise PoolError(
                f"the Dask cluster at {self._scheduler} lost its scheduler, or keeps losing workers"
            )
        calls = [call._replace(losses=call.losses + 1) for call in running.values()]
        if any(call.losses >= _MOST_LOSSES for call in calls):
            raise PoolError(
                f"worker processes were killed {_MOST_LOSSES} times on the same work, "
                "perhaps for lack of memory; try fewer jobs"
            )
        self._executor.restart()
        running.clear()
        running |= {self._submit(call): call for call in calls}


def _timed(function: Callable[[Any], T], value: Any) -> tuple[T, float]:
    start_s = time.perf_counter()
    return function(value), time.perf_counter() - start_s
