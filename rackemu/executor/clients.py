"""Getting a Dask client: for an address, or for a cluster on this machine that is stopped again."""

import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from distributed import Client, LocalCluster, default_client
from distributed.comm import get_address_host

from rackemu.errors import PoolError
from rackemu.machine import ONE_BLAS_THREAD
from rackemu.version import __version__

CONNECT_S = 10
"""How long a scheduler may take to answer."""
UNSTAFFED_S = 60
"""How long a scheduler may go without workers."""
_LOOPBACK = "127.0.0.1"


def current_client() -> Any:
    try:
        return default_client()
    except ValueError:
        return None


def machine_of(address: str) -> str:
    return str(get_address_host(address))


@contextmanager
def client_at(address: str) -> Iterator[Any]:
    try:
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError, RuntimeError):
        raise PoolError(
            f'no Dask scheduler answers at "{address}"; expected an address such as tcp://10.0.0.5:8786'
        ) from None
    with _muted("distributed.client"), closing(client):  # a lost scheduler is raised as one message
        yield client


@contextmanager
def _muted(logger: str) -> Iterator[None]:
    log = logging.getLogger(logger)
    log.addFilter(quiet := lambda _: False)
    try:
        yield
    finally:
        log.removeFilter(quiet)


def bare_scheduler(host: str = _LOOPBACK) -> Any:
    """In this process, with no workers yet."""
    return LocalCluster(
        n_workers=0,
        host=host,
        dashboard_address=f"{host}:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )


@contextmanager
def local_client(workers: int) -> Iterator[Any]:
    """Dask's own LocalCluster would run the user's script again in each worker, and restart the dead."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="rackemu-"))
        stack.enter_context(_muted("distributed.batched"))  # it reports the workers' end after Dask's silence
        address = stack.enter_context(bare_scheduler()).scheduler_address
        processes = [
            stack.enter_context(worker_process(address, str(name), folder)) for name in range(workers)
        ]
        client = stack.enter_context(client_at(address))
        while len(client.nthreads()) < workers:
            if any(process.poll() is not None for process in processes):
                raise PoolError("a local Dask worker ended as it started; is there memory for them all?")
            time.sleep(0.05)
        yield client


@contextmanager
def worker_process(
    scheduler: str, name: str, folder: str, host: str = _LOOPBACK, prefix: tuple[str, ...] = ()
) -> Iterator[subprocess.Popen[bytes]]:
    """`prefix` is a command that runs it elsewhere, such as in a network namespace."""
    options = (
        f"--no-nanny --nthreads 1 --memory-limit 0 --death-timeout {CONNECT_S * 6} "
        f"--no-dashboard --dashboard-address {host}:0 --host {host} --name {name}"
    )
    process = subprocess.Popen(
        [*prefix, sys.executable, "-m", "dask", "worker", scheduler, *options.split()],
        env=os.environ
        | ONE_BLAS_THREAD
        | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "DASK_TEMPORARY_DIRECTORY": folder},
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C is the caller's to handle
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def unstaffed(address: str) -> PoolError:
    return PoolError(
        f"the scheduler at {address} has had no workers for {UNSTAFFED_S} s; "
        f"start some with: dask worker {address} --nthreads 1"
    )


def check_version(worker: str, found: object) -> None:
    """`found` is the worker's version of rackemu, or what went wrong in looking for it."""
    if found != __version__:
        has = f"rackemu {found}" if isinstance(found, str) else "no rackemu"
        raise PoolError(f"the Dask worker at {worker} has {has}; install rackemu {__version__} there")
