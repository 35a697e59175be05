"""One function over many files, on all cores, with progress."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from mammolab.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

Mapper = Callable[[Callable[[Any], Any], Sequence[Any], str], list[Any]]
"""Applies a function to items, and shows its progress under a title."""

_ITEMS_WORTH_PROCESSES = 1500


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(function: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
    """For work that is mostly outside Python, such as decoding."""
    pool = ThreadPoolExecutor(usable_cores())
    try:
        return tracked(pool.map(function, items), len(items), title)
    finally:
        pool.shutdown(cancel_futures=True)


def in_processes(function: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
    """For work in Python. joblib's workers, unlike the standard ones, need no `__main__` guard in a script."""
    if len(items) < _ITEMS_WORTH_PROCESSES:
        return in_threads(function, items, title)
    import joblib

    results = joblib.Parallel(usable_cores(), return_as="generator")(map(joblib.delayed(function), items))
    return tracked(results, len(items), title)


def tracked(results: Iterable[Result], total: int, title: str) -> list[Result]:
    done: list[Result] = []
    if total:
        with track(title, total) as advance:
            for result in results:
                done.append(result)
                advance("")
    return done
