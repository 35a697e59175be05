"""Messages and progress on standard error: bars in a terminal or notebook, plain lines elsewhere."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from pathlib import Path
from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_SECONDS_BETWEEN_LINES = 15
_STEP = "\t"
"""It starts a line of a worker's file that is a step, and no message."""
_reported_to: ContextVar[TextIO | None] = ContextVar("reported_to", default=None)

Advance = Callable[[str], None]
"""Counts one more step as done, and takes a few words on the state of the work."""


def _console() -> Console:
    return Console(stderr=True, markup=False, highlight=False, quiet=bool(os.environ.get("MAMMOLAB_QUIET")))


def say(message: str) -> None:
    if file := _reported_to.get():
        file.write(f"{message}\n")
    else:
        _console().print(message, soft_wrap=True)


@contextmanager
def track(title: str, total: int, *, done: int = 0, briefly: bool = False) -> Iterator[Advance]:
    """What is tracked `briefly` leaves no line behind unless it takes long."""
    console = _console()
    if file := _reported_to.get():
        file.write(f"{_STEP}\n" * done)
        yield lambda detail: None if briefly else say(_STEP + detail)  # the steps relayed are epochs
        return
    if not (console.is_terminal or console.is_jupyter):
        yield _PlainLines(title, total, done, briefly).advance
        return
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.fields[detail]}", markup=False),
    )
    with Progress(*columns, console=console, transient=briefly, speed_estimate_period=600) as bar:
        task = bar.add_task(title, total=total, completed=done, detail="")
        yield lambda detail: bar.update(task, advance=1, detail=detail)


@contextmanager
def reporting_to(path: Path) -> Iterator[None]:
    """For a worker, whose own terminal nobody watches."""
    with path.open("a", buffering=1, encoding="utf-8") as file:
        token = _reported_to.set(file)
        try:
            yield
        finally:
            _reported_to.reset(token)


class Relay:
    """Shows what a worker reports to a file."""

    def __init__(self, path: Path, title: str, steps: int) -> None:
        self._path, self._title, self._steps_left = path, title, steps
        self._lines_read, self._latest = 0, ""
        path.unlink(missing_ok=True)

    def pass_on(self, advance: Advance, state: str, *, is_over: bool) -> None:
        lines, steps = [], 0
        with suppress(FileNotFoundError):
            lines = self._path.read_bytes().split(b"\n")[self._lines_read : -1]
        self._lines_read += len(lines)
        for line in map(bytes.decode, lines):
            if line.startswith(_STEP):
                steps, self._latest = steps + 1, f"; {self._title}: {line.strip()}"
            else:
                say(line.strip())
        # The last step waits for the end, and a job that stops early takes all that are left.
        for _ in range(self._steps_left if is_over else min(steps, self._steps_left - 1)):
            self._steps_left -= 1
            advance(state + self._latest)
        if is_over:
            self._path.unlink(missing_ok=True)


class _PlainLines:
    def __init__(self, title: str, total: int, done: int, briefly: bool) -> None:
        self._briefly = briefly
        self._title, self._total, self._first, self._done = title, total, done + 1, done
        self._started = self._printed = time.monotonic()

    def advance(self, detail: str) -> None:
        self._done += 1
        now = time.monotonic()
        if self._done == self._first:
            self._started = self._printed = now  # the wait for the first step is mostly start-up
        if (self._briefly or self._done < self._total) and now - self._printed < _SECONDS_BETWEEN_LINES:
            return
        self._printed = now
        seconds = (now - self._started) / max(self._done - self._first, 1) * (self._total - self._done)
        left = f"{timedelta(seconds=round(seconds))} left" if self._done < self._total else ""
        say(", ".join(filter(None, [f"{self._title}: {self._done}/{self._total}", left, detail])))
