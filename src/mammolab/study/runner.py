"""Running a wave of jobs on this machine."""

from collections.abc import Mapping

from filelock import FileLock

from mammolab.progress import say
from mammolab.settings.errors import TrainingError
from mammolab.settings.study import Compute
from mammolab.training.job import Job


def run_wave(jobs: Mapping[str, Job], compute: Compute) -> dict[str, str]:
    """Train each job, named by its title, that is not on disk yet. Gives the failures' causes by job key."""
    titles = {job.key: title for title, job in reversed(list(jobs.items()))}
    waiting = [(title, job) for title, job in jobs.items() if titles[job.key] == title and not job.outcome()]
    failures = {}
    for number, (title, job) in enumerate(waiting, start=1):
        from mammolab.training.loop import train

        job.folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(job.folder / "lock"):
                if not job.outcome():
                    train(job, compute, f"[{number}/{len(waiting)}] {title}")
        except TrainingError as error:
            failures[job.key] = str(error)
            say(f"{title} failed: {error}")
    return failures
