"""Workers on this machine."""

import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from functools import cached_property
from queue import SimpleQueue

import loky

from mammolab.files.memory import usable_memory
from mammolab.files.parallel import Mapper, in_processes, usable_cores
from mammolab.files.processes import start_processes
from mammolab.settings.errors import OutOfMemory
from mammolab.settings.study import Compute, Study
from mammolab.study.machine import Machine, share_out


class Local:
    """Each process has an executor of its own, so that one that is killed takes no other job with it."""

    def __init__(self, study: Study) -> None:
        self._study, self._wanted = study, study.compute
        self._executors: dict[int, loky.ProcessPoolExecutor] = {}
        self._idle: SimpleQueue[int] = SimpleQueue()
        self._threads: ThreadPoolExecutor | None = None
        self._starting, self._closed = threading.Lock(), False

    @cached_property
    def _machine(self) -> Machine:
        from mammolab.training.device import find_devices

        return Machine(*find_devices(self._wanted.device), usable_cores(), usable_memory())

    @cached_property
    def compute(self) -> Compute:
        processes, threads = share_out(self._machine, self._wanted, self._study.widest_wave)
        return self._wanted.model_copy(update={"processes": processes, "threads": threads})

    @property
    def jobs_at_once(self) -> int:
        return self.compute.processes

    @property
    def is_this_process(self) -> bool:
        """A search gets a process even if there is room for only one, since the system may kill a large candidate."""
        return self._wanted.processes == 1 or (self.jobs_at_once == 1 and not self._study.searches)

    @property
    def map_files(self) -> Mapper:
        return in_processes

    def submit(self, call: Callable[[], object]) -> Future:
        if self._threads is None:
            self._threads = ThreadPoolExecutor(self.jobs_at_once)
            for slot in range(self.jobs_at_once):
                self._idle.put(slot)
        return self._threads.submit(self._run, call)

    def close(self) -> None:
        with self._starting:
            self._closed = True
        if self._threads:
            self._threads.shutdown(wait=False, cancel_futures=True)
        for executor in list(self._executors.values()):
            executor.shutdown(kill_workers=True)

    def _run(self, call: Callable[[], object]) -> object:
        slot = self._idle.get()
        try:
            with self._starting:
                if self._closed:
                    return None
                if slot not in self._executors:
                    self._executors[slot] = start_processes(1, threads=self.compute.threads)
                gpu = slot % self._machine.gpus if self._machine.device == "cuda" else None
                future = self._executors[slot].submit(_on_gpu, gpu, call)
            return future.result()
        except BrokenExecutor:
            del self._executors[slot]
            raise OutOfMemory("its process died, most likely for lack of memory.") from None
        finally:
            self._idle.put(slot)


def _on_gpu(gpu: int | None, call: Callable[[], object]) -> object:
    if gpu is not None:
        from mammolab.training.device import use_gpu

        use_gpu(gpu)
    return call()
