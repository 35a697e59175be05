"""A classifier's scores for some rows."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from mammolab.networks.classifier import Classifier, probabilities
from mammolab.progress import track
from mammolab.settings.recipe import Recipe
from mammolab.settings.study import Compute
from mammolab.training.batches import Batches
from mammolab.training.device import computing_on
from mammolab.training.job import Sample


def score(classifier: Classifier, batches: Iterable[Tensor]) -> np.ndarray:
    """Probabilities, rows × classes."""
    classifier.eval()
    with torch.no_grad():
        return probabilities(torch.cat([classifier(batch) for batch in batches])).numpy()


def score_samples(
    recipe: Recipe, class_count: int, weights: Path, samples: Sequence[Sample], compute: Compute
) -> np.ndarray:
    """In float32 on every device, so that a model gives the same scores wherever it goes."""
    size = recipe.training.batch_size
    starts = range(0, len(samples), size)
    with computing_on(compute) as device, track("Scoring", len(starts)) as advance:
        classifier = Classifier(recipe.network, recipe.preprocessing, class_count)
        classifier.load_state_dict(safetensors.torch.load_file(weights))
        classifier.to(device)
        scores = []
        for start in starts:
            scores.append(score(classifier, Batches(samples[start : start + size], device).in_order(size)))
            advance("")
    return np.concatenate(scores)
