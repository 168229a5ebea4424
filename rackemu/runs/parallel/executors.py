"""Processes on this machine that calls are sent to, and what runs a call in any process."""

import os
import pickle
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from rackemu.errors import PoolError
from rackemu.machine import ONE_BLAS_THREAD
from rackemu.runs.parallel.interrupts import handling_ctrl_c


class LocalExecutor:
    def __init__(self, processes: int) -> None:
        # Unlike multiprocessing, loky does not run the user's script again in each process.
        from loky import BrokenProcessPool

        self.lost: tuple[type[BaseException], ...] = (BrokenProcessPool,)
        # loky replaces a process whose memory has grown, which loses nothing but a moment.
        warnings.filterwarnings("ignore", "A worker (stopped|was restarted) while some jobs", module="loky")
        self._processes = processes
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._start()

    def restart(self) -> None:
        """The death of one process ends them all, and every call under way."""
        self._executor.shutdown(kill_workers=True)
        self._start()

    def _start(self) -> None:
        from loky import ProcessPoolExecutor

        self._executor = ProcessPoolExecutor(
            self._processes, initializer=_follow, initargs=(os.getpid(),), env=ONE_BLAS_THREAD
        )
        # Ignoring is inherited, so Ctrl-C cannot catch the processes before `_follow` has run.
        with handling_ctrl_c(signal.SIG_IGN):
            self.submit(os.getpid)  # starts them all

    def slots(self) -> int:
        return self._processes

    def store(self, key: str, pickled: bytes) -> Path:
        try:
            self._folder = self._folder or tempfile.TemporaryDirectory(prefix="rackemu-")
            path = Path(self._folder.name, key)
            path.write_bytes(pickled)
        except OSError as error:
            raise PoolError(
                f"cannot write a temporary file for the other processes: {error.strerror}; "
                "set TMPDIR to another folder, or use one job"
            ) from None
        return path

    def discard(self, stored: Path) -> None:
        stored.unlink(missing_ok=True)

    def submit(self, call: Callable[..., Any], *args: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future = self._executor.submit(call, *args)
        except self.lost as error:
            future.set_exception(error)
        return future

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)
        if self._folder:
            self._folder.cleanup()


_loaded: dict[str, Any] = {}
_one_at_a_time = threading.Lock()


def perform(key: str, shared: bytes | Path, call: bytes) -> Any:
    """Runs a call in a pool's process, which keeps the latest shared input open.

    Threads take turns: they would gain nothing, and the limit on BLAS threads belongs to the whole process.
    """
    with _one_at_a_time:
        if (value := _loaded.get(key)) is None:
            _loaded.clear()
            value = _loaded[key] = pickle.loads(shared.read_bytes() if isinstance(shared, Path) else shared)
        return pickle.loads(call)(value)


def unload() -> None:
    _loaded.clear()


def _follow(parent: int) -> None:
    """Leaves Ctrl-C to the parent, and ends when it ends, even if it is killed."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
