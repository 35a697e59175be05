"""One function over many files, on all cores, with progress."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from mammolab.progress import track
from mammolab.settings.errors import OutOfMemory

Item = TypeVar("Item")
Result = TypeVar("Result")

Mapper = Callable[[Callable[[Any], Any], Sequence[Any], str], list[Any]]
"""Applies a function to items, and shows its progress under a title."""

_ITEMS_WORTH_PROCESSES = 300
_MOST_ITEMS_A_TASK = 32
_ITEMS_AHEAD = 2


def usable_cores() -> int:
    import loky

    return loky.cpu_count()  # which knows a container's limit


def in_threads(function: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
    """For work that is mostly outside Python, such as decoding."""
    pool = ThreadPoolExecutor(usable_cores())
    try:
        return _tracked(pool.map(function, items), len(items), title)
    finally:
        pool.shutdown(cancel_futures=True)


def in_processes(function: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
    """For work with much Python in it, if there is enough to repay their start."""
    if len(items) < _ITEMS_WORTH_PROCESSES or (cores := usable_cores()) == 1:
        return in_threads(function, items, title)
    from mammolab.files.processes import start_processes

    pool = start_processes(cores, threads=1)
    try:
        return in_parts(pool.submit, cores, function, items, title)
    except BrokenExecutor:
        raise OutOfMemory(f"{title}: a process died, most likely for lack of memory.") from None
    finally:
        pool.shutdown(kill_workers=True)


def in_parts(
    submit: Callable[[Callable[[], Any]], Future],
    workers: int,
    function: Callable[[Item], Result],
    items: Sequence[Item],
    title: str,
) -> list[Result]:
    """Several items a task, but few enough that the workers finish together."""
    size = min(len(items) // (16 * workers) + 1, _MOST_ITEMS_A_TASK)
    futures = [submit(partial(_each, function, items[start : start + size])) for start in range(0, len(items), size)]
    return _tracked((result for future in futures for result in future.result()), len(items), title)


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


def _tracked(results: Iterable[Result], total: int, title: str) -> list[Result]:
    done: list[Result] = []
    if total:
        with track(title, total) as advance:
            for result in results:
                done.append(result)
                advance("")
    return done
