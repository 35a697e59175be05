"""Worker processes. loky's, unlike the standard ones, need no `__main__` guard in a script and never fork."""

import os
import signal
import threading
import time
import warnings
from contextlib import suppress

import loky
import psutil

from mammolab.files.memory import collect_less_often

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def start_processes(count: int, *, threads: int) -> loky.ProcessPoolExecutor:
    """They end with this process, however it ends."""
    # A worker that has grown is replaced between tasks, which is as it should be.
    warnings.filterwarnings("ignore", "A worker .* while some jobs", module="loky")
    limits = dict.fromkeys(_THREAD_LIMITS, str(threads))
    return loky.ProcessPoolExecutor(count, initializer=_begin, initargs=(os.getpid(),), env=limits)


def _begin(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    warnings.filterwarnings("ignore", module="pydicom")  # a fault that matters is reported with its file
    collect_less_often()
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)
