"""Where a study's jobs run."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from mammolab.files.parallel import Mapper
from mammolab.settings.study import Compute, Study


class Workers(Protocol):
    @property
    def compute(self) -> Compute:
        """With the device and the threads a job decided."""

    @property
    def is_this_process(self) -> bool: ...

    @property
    def jobs_at_once(self) -> int: ...

    @property
    def map_files(self) -> Mapper: ...

    def submit(self, call: Callable[[], object]) -> Future:
        """A worker that dies gives `OutOfMemory`, which is the usual cause."""

    def close(self) -> None: ...


@contextmanager
def workers_for(study: Study, out: Path) -> Iterator[Workers]:
    workers: Workers
    if study.compute.cluster:
        from mammolab.study.cluster import Cluster

        workers = Cluster(study, out)
    else:
        from mammolab.study.local import Local

        workers = Local(study)
    try:
        yield workers
    finally:
        workers.close()
