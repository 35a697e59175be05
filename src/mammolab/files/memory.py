"""How much memory there is, and spending less time on managing it."""

import atexit
import ctypes
import gc
import platform
from functools import cache
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def usable_memory() -> int:
    """In bytes. Slurm and containers allow less than the machine has, through Linux's control groups."""
    import psutil

    limits, own = [psutil.virtual_memory().total], Path("/proc/self/cgroup")
    for line in own.read_text().splitlines() if own.exists() else ():
        _, controllers, group = line.split(":", 2)
        for place in (Path(group), *Path(group).parents):
            file = Path(
                f"/sys/fs/cgroup/{controllers}/{place}", "memory.limit_in_bytes" if controllers else "memory.max"
            )
            if file.is_file() and (limit := file.read_text().strip()).isdigit():
                limits.append(int(limit))
    return min(limits)


@cache
def keep_freed_memory() -> None:
    """By default glibc hands each big buffer back to the kernel, and the next image or step faults it in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 1 << 30)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)


def collect_less_often() -> None:
    """For our own processes. Python searches torch's objects for garbage again and again, for a second or more."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
