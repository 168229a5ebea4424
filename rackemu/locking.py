"""One writer at a time in a folder. The system frees the lock of a writer that is killed."""

import errno
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

WAIT_S = 300
_RETRY_S = 0.02
_held: set[tuple[int, str]] = set()
"""Each is a thread and a folder."""


@contextmanager
def locked(folder: Path) -> Iterator[bool]:
    """Waits its turn. It gives False if this thread holds the lock already."""
    if (holder := (threading.get_ident(), os.path.realpath(folder))) in _held:
        yield False
        return
    give_up_at = time.monotonic() + WAIT_S
    while (handle := _try_lock(folder)) is None:
        if time.monotonic() > give_up_at:
            raise TimeoutError(errno.ETIMEDOUT, f"another program has kept it locked for {WAIT_S} s")
        time.sleep(_RETRY_S)
    try:
        _held.add(holder)
        yield True
    finally:
        _held.discard(holder)
        os.close(handle)


if sys.platform == "win32":

    def _try_lock(folder: Path) -> int | None:
        """Windows cannot lock a folder, but it deletes this file when its handle closes."""
        try:
            return os.open(folder / ".rackemu-lock", os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
        except FileExistsError:
            return None

else:
    import fcntl

    def _try_lock(folder: Path) -> int | None:
        handle = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(handle)
            return None
        except OSError:  # some cluster file systems have no locks, and a lone writer needs none
            pass
        return handle
