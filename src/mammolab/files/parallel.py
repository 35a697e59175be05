"""One function over many files, on all cores, with progress."""

import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from mammolab.progress import track
from mammolab.settings.errors import OutOfMemory

Item = TypeVar("Item")
Result = TypeVar("Result")

Mapper = Callable[[Callable[[Any], Any], Sequence[Any], str], list[Any]]
"""Applies a function to items, and shows its progress under a title."""

Submit = Callable[[Callable[[], Any]], Future]

_ITEMS_WORTH_PROCESSES, _SECONDS_WORTH_PROCESSES = 300, 2
_MOST_ITEMS_A_TASK = 32
_ITEMS_AHEAD = 2


def usable_cores() -> int:
    import loky

    return loky.cpu_count()  # which knows a container's limit


def in_threads(function: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
    """For work that is mostly outside Python."""
    return _tracked(_by_threads(function, items), len(items), title)


def in_processes(function: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
    """For work that holds Python's lock, as decoding JPEG 2000 does, if there is enough to repay their start."""
    return _tracked(_by_processes(function, items), len(items), title)


def in_parts(
    submit: Submit, workers: int, function: Callable[[Item], Result], items: Sequence[Item], title: str
) -> list[Result]:
    return _tracked(_by_parts(submit, workers, function, items), len(items), title)


def _by_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result, None, None]:
    pool = ThreadPoolExecutor(usable_cores())
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)


def _by_processes(function: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result, None, None]:
    cores, seconds = usable_cores(), math.inf
    if len(items) < _ITEMS_WORTH_PROCESSES:
        for item in items[:2]:  # the second shows the pace, since the first loads libraries
            start, result = time.perf_counter(), function(item)
            seconds = time.perf_counter() - start
            yield result
        items = items[2:]
    if cores == 1 or not items or seconds * len(items) < _SECONDS_WORTH_PROCESSES:
        yield from _by_threads(function, items)
        return
    from mammolab.files.processes import start_processes

    pool = start_processes(min(cores, len(items)), threads=1)
    try:
        yield from _by_parts(pool.submit, cores, function, items)
    except BrokenExecutor:
        raise OutOfMemory("A worker process died, most likely for lack of memory.") from None
    finally:
        pool.shutdown(kill_workers=True)


def _by_parts(
    submit: Submit, workers: int, function: Callable[[Item], Result], items: Sequence[Item]
) -> Generator[Result, None, None]:
    """Several items a task, but few enough that the workers finish together."""
    size = min(len(items) // (32 * workers) + 1, _MOST_ITEMS_A_TASK)
    futures = [submit(partial(_each, function, items[start : start + size])) for start in range(0, len(items), size)]
    for future in futures:
        yield from future.result()


def _each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [function(item) for item in items]


def ahead(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """As `map`, with the next few results made in other threads meanwhile."""
    with ThreadPoolExecutor(_ITEMS_AHEAD) as pool:
        coming: deque[Future[Result]] = deque()
        for item in items:
            coming.append(pool.submit(function, item))
            if len(coming) > _ITEMS_AHEAD:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()


def _tracked(results: Generator[Result, None, None], total: int, title: str) -> list[Result]:
    done: list[Result] = []
    if total:
        with closing(results), track(title, total) as advance:
            for result in results:
                done.append(result)
                advance("")
    return done
