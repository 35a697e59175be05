"""What a job will cost."""

import time
from dataclasses import dataclass
from functools import cache

import torch
from torch.utils.flop_counter import FlopCounterMode

from mammolab.networks.catalogue import NetworkFunction
from mammolab.networks.classifier import Classifier, blank_classifier, random_images
from mammolab.settings.recipe import Recipe
from mammolab.settings.study import Compute
from mammolab.training.device import autocast, computing_on
from mammolab.training.frozen import front_output, logits_from, stored_depth
from mammolab.training.inference import inference
from mammolab.training.job import Job
from mammolab.training.optimiser import Optimiser

_ROWS_TIMED = 8


@cache
def count_operations(recipe: Recipe, classes: int, function: NetworkFunction | None) -> int:
    """Of one row's forward pass."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        classifier, images = Classifier(recipe, classes, function).eval(), random_images(recipe, 1)
        with FlopCounterMode(display=False) as counter:
            classifier(images)
    return counter.get_total_flops()


@dataclass(frozen=True)
class Cost:
    seconds: float
    """For a training row, in each epoch."""
    weight_bytes: int
    front_seconds: float
    front_bytes: int
    """For each output of frozen layers that is stored, or else 0."""
    stores_throughout: bool
    """Rather than for the head's own epochs alone."""


def measure_cost(job: Job, compute: Compute) -> Cost:
    """By timing a step."""
    with computing_on(compute) as device:
        settings = job.recipe.training
        classifier = blank_classifier(job.recipe, job.class_count, job.function).to(device).train()
        optimiser = Optimiser(classifier, settings)
        images = random_images(job.recipe, settings.batch_size if device.type != "cpu" else _ROWS_TIMED).to(device)
        depth = stored_depth(job, classifier, images[:2])
        front_depth = depth or int(settings.head_epochs > 0)
        for _ in range(2):  # the first warms up
            first = time.perf_counter()
            with inference():
                values = front_output(classifier, front_depth, images)
            values.sum().item()
            start = time.perf_counter()
            with autocast(device, settings):
                total = logits_from(classifier, depth, values if depth else images).sum()
            total.backward()
            total.item()
            middle = time.perf_counter()
            optimiser.step(settings.learning_rate)
            seconds = (middle - start) / len(images) + (time.perf_counter() - middle) / settings.batch_size
    weight_bytes = sum(tensor.nbytes for tensor in classifier.state_dict().values())
    return Cost(seconds, weight_bytes, (start - first) / len(images), values[0].nbytes * bool(front_depth), bool(depth))
