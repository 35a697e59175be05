"""Running waves of jobs, wherever the workers are."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from functools import partial
from pathlib import Path

from mammolab.progress import Relay, say, track
from mammolab.settings.errors import ClusterError, OutOfMemory, TrainingError
from mammolab.settings.study import Compute
from mammolab.study.plan import Fit
from mammolab.study.stages import StageFit
from mammolab.study.work import train_once
from mammolab.study.workers import Workers
from mammolab.training.job import Job

_SECONDS_BETWEEN_LOOKS = 1
_SECONDS_TO_APPEAR = 90


class Runner:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._whole: set[str] = set()
        self.titles: dict[str, str] = {}
        """By job key."""
        self.failures: dict[str, str] = {}
        """Causes, by job key. They go into the report, so they name no file."""

    def name(self, parts: Sequence[StageFit | Fit]) -> None:
        self.titles |= {part.job.key: part.title for part in reversed(parts)}

    def run_wave(self, jobs: Sequence[Job], title: str, *, without_weights: Collection[str] = ()) -> None:
        """See to it that each job has its weights on disk or a failure, after the stages that it needs.

        Of the jobs whose keys are `without_weights`, only the outcome is kept.
        """
        waiting = {job.key: job for job in jobs if job.key not in self.failures and not self._has_weights(job)}
        if stages := [job.start for job in waiting.values() if isinstance(job.start, Job)]:
            self.run_wave(stages, "Pre-training")
        for key, job in waiting.items():
            if isinstance(job.start, Job) and job.start.key in self.failures:
                self.failures[key] = f"its stage failed: {self.failures[job.start.key]}"
        for job, error in self._train([job for key, job in waiting.items() if key not in self.failures], title):
            if isinstance(error, OSError | ClusterError):  # a full disk would fail the others too
                raise error
            if error:
                self.failures[job.key] = str(error) if isinstance(error, TrainingError) else f"{type(error).__name__}."
                say(f"{self.titles[job.key]} failed: {error}")
                continue
            _await(job.outcome_file)
            if job.key in without_weights:
                self.remove_weights(job)
            else:
                self._whole.add(job.key)

    def make_files(self, makers: Mapping[Path, Callable[[Path, Compute], None]]) -> None:
        """Each maker is given its file and the workers' settings."""
        calls = [partial(make, file, self._workers.compute) for file, make in makers.items()]
        if calls and not self._workers.is_this_process:
            calls = [partial(self._workers.submit(call).result) for call in calls]
        for file, call in zip(makers, calls, strict=True):
            call()
            _await(file)

    def remove_weights(self, job: Job) -> None:
        self._whole.discard(job.key)
        job.weights.unlink(missing_ok=True)

    def _has_weights(self, job: Job) -> bool:
        if job.key not in self._whole and job.has_weights():
            self._whole.add(job.key)
        return job.key in self._whole

    def _train(self, jobs: list[Job], title: str) -> Iterator[tuple[Job, BaseException | None]]:
        if jobs:
            yield from self._one_by_one(jobs) if self._workers.is_this_process else self._side_by_side(jobs, title)

    def _one_by_one(self, jobs: list[Job]) -> Iterator[tuple[Job, BaseException | None]]:
        for number, job in enumerate(jobs, start=1):
            try:
                train_once(job, self._workers.compute, f"[{number}/{len(jobs)}] {self.titles[job.key]}")
            except Exception as error:
                yield job, error
            else:
                yield job, None

    def _side_by_side(self, jobs: list[Job], title: str) -> Iterator[tuple[Job, BaseException | None]]:
        compute, crowded_out = self._workers.compute, []
        relays = {job.key: Relay(_progress_file(job), self.titles[job.key], job.recipe.training.epochs) for job in jobs}
        running = {
            self._workers.submit(partial(train_once, job, compute, self.titles[job.key], _progress_file(job))): job
            for job in jobs
        }
        with track(f"{title}, epochs", sum(job.recipe.training.epochs for job in jobs)) as advance:
            while running:
                done, _ = wait(running, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED)
                state = f"{len(jobs) - len(running) + len(done)} of {len(jobs)} jobs done"
                for future, job in running.items():
                    relays[job.key].pass_on(advance, state, is_over=future in done)
                for future in done:
                    job, error = running.pop(future), future.exception()
                    if isinstance(error, OutOfMemory) and len(jobs) > 1:
                        crowded_out.append(job)
                    else:
                        yield job, error
        for job in crowded_out:
            say(f"{self.titles[job.key]} ran out of memory beside other jobs, and now runs alone.")
            yield from self._side_by_side([job], title)


def _await(file: Path) -> None:
    """A network file system can remember for a minute that a file was absent."""
    deadline = time.monotonic() + _SECONDS_TO_APPEAR
    while not file.exists():
        if time.monotonic() > deadline:
            raise ClusterError(f"A worker has written {file}, but it cannot be seen from here.")
        time.sleep(_SECONDS_BETWEEN_LOOKS)


def _progress_file(job: Job) -> Path:
    return job.folder / "progress.txt"
