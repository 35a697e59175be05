"""Which rows make up the batches of an epoch."""

import math

import numpy as np

from mammolab.settings.training import Training


def draw_batches(classes: tuple[int, ...], settings: Training, random: np.random.Generator) -> list[np.ndarray]:
    order = _balanced(classes, random) if settings.balance else random.permutation(len(classes))
    return np.array_split(order, math.ceil(len(classes) / settings.batch_size))


def _balanced(classes: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """As many rows as there are, but equally many of each class."""
    members = [np.flatnonzero(np.equal(classes, one)) for one in sorted(set(classes))]
    each = math.ceil(len(classes) / len(members))
    drawn = np.concatenate([np.resize(random.permutation(rows), each) for rows in members])
    return random.permutation(drawn)[: len(classes)]
