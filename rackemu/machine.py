"""What this machine has to spare."""

from contextlib import suppress
from pathlib import Path

ONE_BLAS_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def available_bytes() -> float:
    import psutil

    bounds = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):  # a container's limit
        bounds.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    if hasattr(psutil, "RLIMIT_AS") and (cap := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        bounds.append(cap - psutil.Process().memory_info().vms)
    return float(min(bounds))
