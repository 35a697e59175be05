"""What a worker is asked to do."""

import gc
import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from filelock import FileLock

from mammolab.files.atomic import write_text
from mammolab.progress import reporting_to
from mammolab.settings.study import Compute
from mammolab.training.job import Job, Sample


def train_once(job: Job, compute: Compute, title: str, progress: Path | None = None) -> None:
    from mammolab.training.loop import train

    if job.start:
        job.start.weights.stat()  # a worker that cannot see them is no fault of this job
    job.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(job.folder / "lock"), reporting_to(progress) if progress else nullcontext():
        try:
            if not job.has_weights():  # another process may have trained it meanwhile
                train(job, compute, title)
                gc.collect(0)  # a network in a cycle would keep its memory through the next jobs
            return
        except Exception as error:
            # Its traceback would keep the failed job's memory through the next ones.
            failure = error.with_traceback(None)
            failure.__context__ = failure.__cause__ = None
    gc.collect()
    raise failure


def stored(file: Path) -> np.ndarray | None:
    """What one of the next two wrote, if it is there and whole."""
    try:
        return np.array(json.loads(file.read_text(encoding="utf-8")))
    except (OSError, ValueError):
        return None


def store_scores(jobs: list[Job], samples: list[Sample], file: Path, compute: Compute) -> None:
    from mammolab.training.scoring import score_samples

    job, weights = jobs[0], [job.weights for job in jobs]
    scores = score_samples(job.recipe, job.class_count, weights, samples, compute, job.function)
    write_text(file, json.dumps(scores.tolist()))


def store_evidence(jobs: list[Job], samples: list[Sample], classes: list[int], file: Path, compute: Compute) -> None:
    from mammolab.model.evidence import evidence_maps

    job, weights = jobs[0], [job.weights for job in jobs]
    maps = evidence_maps(job.recipe, job.class_count, weights, samples, classes, compute, job.function)
    write_text(file, json.dumps(maps.tolist()))
