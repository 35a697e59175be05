"""Trying a job's network out, before hours are spent on others."""

import torch

from mammolab.networks.classifier import Classifier, blank_classifier, random_images
from mammolab.networks.weights import load_all_but_head
from mammolab.settings.errors import StudyError
from mammolab.training.job import Job


def check_job(job: Job) -> None:
    """Refuses unknown networks and layers, and weights or sizes that do not fit."""
    with torch.random.fork_rng(devices=[]):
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
                shape = tuple(classifier.eval()(random_images(job.recipe, 2)).shape)
        except (RuntimeError, AssertionError, ValueError) as error:
            raise StudyError(f"the network fails on input of size {job.recipe.preprocessing.size}: {error}") from None
    if shape != (wanted := (2, 1 if job.class_count == 2 else job.class_count)):
        raise StudyError(f"for 2 images the network must give logits of shape {wanted}, but gives {shape}.")


def _blank(job: Job) -> Classifier:
    return blank_classifier(job.recipe, job.class_count, job.function)
