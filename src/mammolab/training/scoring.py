"""A model's scores for some rows."""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from mammolab.networks.catalogue import NetworkFunction
from mammolab.networks.classifier import probabilities
from mammolab.progress import track
from mammolab.settings.recipe import Recipe
from mammolab.settings.study import Compute
from mammolab.training.batches import Batches
from mammolab.training.device import computing_on
from mammolab.training.ensemble import Ensemble
from mammolab.training.inference import inference
from mammolab.training.job import Sample

Batch = TypeVar("Batch")


def score(logits_of: Callable[[Batch], Tensor], batches: Iterable[Batch]) -> np.ndarray:
    """Probabilities, with rows on the first axis and classes on the last."""
    with inference():
        return probabilities(torch.cat([logits_of(batch) for batch in batches])).numpy()


def score_samples(
    recipe: Recipe,
    class_count: int,
    weights: Sequence[Path],
    samples: Sequence[Sample],
    compute: Compute,
    function: NetworkFunction | None,
) -> np.ndarray:
    """(members, rows, classes). In float32 on every device, so that a model gives the same scores wherever it goes."""
    size = min(recipe.training.batch_size, 16)
    count = math.ceil(len(samples) / size)
    with computing_on(compute) as device, track("Scoring", count, briefly=True) as advance:
        ensemble = Ensemble.load(recipe, class_count, function, weights).to(device)

        def logits_of(images: Tensor) -> Tensor:
            advance("")
            return ensemble(images)

        return score(logits_of, Batches(samples, recipe.preprocessing.shape, device).in_order(size)).swapaxes(0, 1)
