"""A classifier's scores for some rows."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mammolab.networks.catalogue import NetworkFunction
from mammolab.networks.classifier import probabilities, trained_classifier
from mammolab.progress import track
from mammolab.settings.recipe import Recipe
from mammolab.settings.study import Compute
from mammolab.training.batches import Batches
from mammolab.training.device import computing_on
from mammolab.training.job import Sample


def score(logits_of: Callable[[Tensor], Tensor], batches: Iterable[Tensor]) -> np.ndarray:
    """Probabilities, rows × classes."""
    with torch.no_grad():
        return probabilities(torch.cat([logits_of(batch) for batch in batches])).numpy()


def score_samples(
    recipe: Recipe,
    class_count: int,
    weights: Path,
    samples: Sequence[Sample],
    compute: Compute,
    function: NetworkFunction | None,
) -> np.ndarray:
    """In float32 on every device, so that a model gives the same scores wherever it goes."""
    size = min(recipe.training.batch_size, 16)
    starts = range(0, len(samples), size)
    with computing_on(compute) as device, track("Scoring", len(starts), briefly=True) as advance:
        classifier = trained_classifier(recipe, class_count, function, weights).to(device)
        scores = []
        for start in starts:
            batch = Batches(samples[start : start + size], recipe.preprocessing.shape, device)
            scores.append(score(classifier, batch.in_order(size)))
            advance("")
    return np.concatenate(scores)
