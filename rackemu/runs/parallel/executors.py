"""The places that calls are sent to: processes on this machine, or the workers of a Dask cluster."""

import logging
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
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rackemu.errors import PoolError
from rackemu.runs.parallel.interrupts import handling_ctrl_c

CONNECT_S = 10
"""How long a scheduler may take to answer."""
UNSTAFFED_S = 60
"""How long a scheduler may go without workers."""
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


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
            self._processes, initializer=_follow, initargs=(os.getpid(),), env=_ONE_THREAD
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


class DaskExecutor:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise PoolError(
                'a scheduler needs Dask; pip install distributed, or in a checkout pip install ".[dask]"'
            ) from None
        self.lost: tuple[type[BaseException], ...] = (KilledWorker, ConnectionError)
        self._address, self._slots, self._counted_at = address, 0, -float("inf")
        try:
            self._client = Client(address, timeout=CONNECT_S, set_as_default=False)
        except (OSError, ValueError, RuntimeError):
            raise PoolError(
                f'no Dask scheduler answers at "{address}"; expected an address such as tcp://10.0.0.5:8786'
            ) from None
        self._log = logging.getLogger("distributed.client")
        self._log.addFilter(_quiet)
        self._executor = self._client.get_executor(pure=False)
        try:
            self.slots()
            self._check_versions()
        except BaseException:
            self.close()
            raise

    def slots(self) -> int:
        """The workers there are now. If there are none it waits for one."""
        if time.monotonic() > self._counted_at + 1:
            try:
                self._client.wait_for_workers(1, timeout=UNSTAFFED_S)
                self._slots = max(1, len(self._client.nthreads()))
            except TimeoutError:
                raise PoolError(
                    f"the scheduler at {self._address} has had no workers for {UNSTAFFED_S} s; "
                    f"start some with: dask worker {self._address} --nthreads 1"
                ) from None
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
            self._client.run(_unload, wait=True, on_error="ignore")
        self._client.close()
        self._log.removeFilter(_quiet)

    def _check_versions(self) -> None:
        here = version("rackemu")
        for worker, there in self._client.run(version, "rackemu", on_error="return").items():
            if there != here:
                found = f"rackemu {there}" if isinstance(there, str) else "no rackemu"
                raise PoolError(f"the Dask worker at {worker} has {found}; install rackemu {here} there")


def _quiet(record: logging.LogRecord) -> bool:
    """A lost scheduler is raised as one message, so Dask's own tracebacks add nothing."""
    return False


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


def _unload() -> None:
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
