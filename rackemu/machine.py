"""What this machine has to spare."""

import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

ONE_BLAS_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_M_ARENA_MAX = -8
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_GROUP_FILES = {
    "": ("memory.max", "anon"),  # version 2
    "memory": ("memory.limit_in_bytes", "total_rss"),
}


def available_bytes() -> float:
    import psutil

    return float(max(min(psutil.virtual_memory().available, address_room_bytes(), *_room_in_groups()), 0))


def address_room_bytes() -> float:
    """What `ulimit -v` and `-d` leave. They count memory that is reserved, even if it is never used."""
    import psutil

    bounds = [math.inf]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        used = process.memory_info()
        for limit, used_bytes in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (cap := process.rlimit(limit)[0]) > 0:
                bounds.append(cap - used_bytes)
    return max(min(bounds), 0)


def reserve_little_if_capped() -> None:
    """Under `ulimit -v`, what glibc and OpenBLAS reserve for each thread would leave none for the work.

    It must come before numpy loads.
    """
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            import ctypes

            os.environ["OPENBLAS_NUM_THREADS"] = os.environ["MALLOC_ARENA_MAX"] = "1"
            with suppress(AttributeError):  # musl has no arenas
                ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _room_in_groups() -> Iterator[int]:
    """A container, Slurm or systemd may set a limit on this process's control group, or on any above it."""
    listed = _OWN_GROUPS.read_text() if _OWN_GROUPS.exists() else ""
    for controller, own in re.findall(r"(?m)^\d+:(memory|):/(.*)", listed):
        limit_file, used_key = _GROUP_FILES[controller]
        for group in (Path(own), *Path(own).parents):
            folder = _GROUPS / controller / group
            with suppress(OSError, ValueError, KeyError):  # no such group is visible, or its limit is "max"
                limit_bytes = int((folder / limit_file).read_text())
                used = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield limit_bytes - int(used[used_key])
