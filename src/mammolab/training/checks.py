"""Trying a job's network out, before hours are spent on others."""

import time

import torch

from mammolab.networks.classifier import Classifier, blank_classifier
from mammolab.networks.weights import load_all_but_head
from mammolab.settings.errors import StudyError
from mammolab.settings.study import Compute
from mammolab.training.device import autocast, computing_on
from mammolab.training.job import Job
from mammolab.training.optimiser import make_optimiser

_ROWS_TIMED = 8


def check_job(job: Job, compute: Compute) -> None:
    """Refuses an absent device, unknown networks and layers, and weights or sizes that do not fit."""
    with computing_on(compute):
        earlier = job.start
        state = _blank(earlier).body.state_dict() if isinstance(earlier, Job) else None
        classifier = _blank(job)
        if state is not None:
            load_all_but_head(classifier.body, state, "of the stage before")
        elif earlier:
            classifier.start_from(earlier.weights)
        if not any(parameter.requires_grad for parameter in classifier.parameters()):
            raise StudyError("freeze: every layer is frozen, so nothing could be learnt.")
        try:
            with torch.no_grad():
                shape = tuple(classifier.eval()(_images(job, 2)).shape)
        except (RuntimeError, AssertionError, ValueError) as error:
            raise StudyError(f"the network fails on input of size {job.recipe.preprocessing.size}: {error}") from None
    if shape != (wanted := (2, 1 if job.class_count == 2 else job.class_count)):
        raise StudyError(f"for 2 images the network must give logits of shape {wanted}, but gives {shape}.")


def measure_cost(job: Job, compute: Compute) -> tuple[float, int]:
    """Seconds a training row, from timing a step, and the bytes of the weights."""
    with computing_on(compute) as device:
        settings, classifier = job.recipe.training, _blank(job).to(device).train()
        optimiser = make_optimiser(classifier, settings)
        images = _images(job, settings.batch_size if device.type != "cpu" else _ROWS_TIMED).to(device)
        for _ in range(2):  # the first warms up
            start = time.perf_counter()
            with autocast(device, settings):
                total = classifier(images).sum()
            total.backward()
            total.item()
            middle = time.perf_counter()
            optimiser.step()
            optimiser.zero_grad()
            seconds = (middle - start) / len(images) + (time.perf_counter() - middle) / settings.batch_size
    return seconds, sum(tensor.nbytes for tensor in classifier.state_dict().values())


def _blank(job: Job) -> Classifier:
    return blank_classifier(job.recipe, job.class_count, job.function)


def _images(job: Job, count: int) -> torch.Tensor:
    return torch.rand(count, job.recipe.preprocessing.channels, *job.recipe.preprocessing.shape)
