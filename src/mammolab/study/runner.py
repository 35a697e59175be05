"""Running jobs on this machine."""

from collections.abc import Mapping

from filelock import FileLock

from mammolab.progress import say
from mammolab.settings.errors import TrainingError
from mammolab.settings.study import Compute
from mammolab.training.job import Job


class Runner:
    def __init__(self, compute: Compute, titles: Mapping[str, str], expected: int) -> None:
        """`titles` are by job key, and `expected` is how many jobs the study has yet to train."""
        self._compute, self._titles, self._expected = compute, titles, expected
        self._whole: set[str] = set()
        self._started = 0
        self.failures: dict[str, str] = {}
        """Causes, by job key. They go into the report, so they name no file."""

    def run_wave(self, jobs: list[Job]) -> None:
        """See to it that each job has its weights on disk or a failure, after the stages that it needs."""
        waiting = {job.key: job for job in jobs if job.key not in self.failures and not self._has_weights(job)}
        if stages := [job.start for job in waiting.values() if isinstance(job.start, Job)]:
            self.run_wave(stages)
        for key, job in waiting.items():
            if isinstance(job.start, Job) and job.start.key in self.failures:
                self.failures[key] = f"its stage failed: {self.failures[job.start.key]}"
            else:
                self._train(job)

    def remove_weights(self, job: Job) -> None:
        self._whole.discard(job.key)
        job.weights.unlink(missing_ok=True)

    def _has_weights(self, job: Job) -> bool:
        if job.key not in self._whole and job.has_weights():
            self._whole.add(job.key)
        return job.key in self._whole

    def _train(self, job: Job) -> None:
        from mammolab.training.loop import train

        self._started += 1
        title = f"[{self._started}/{max(self._expected, self._started)}] {self._titles[job.key]}"
        job.folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(job.folder / "lock"):
                if not job.has_weights():  # another process may have trained it meanwhile
                    train(job, self._compute, title)
            self._whole.add(job.key)
        except OSError:  # a full disk would fail the others too
            raise
        except Exception as error:
            self.failures[job.key] = str(error) if isinstance(error, TrainingError) else f"{type(error).__name__}."
            say(f"{title} failed: {error}")
