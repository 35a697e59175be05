"""The area under the ROC curve; for more than two classes, Hand and Till's mean over pairs of classes.

Throughout `stats`, `truth` holds class numbers and `scores` is rows × classes. With two classes only the
last column is read, and higher always means class 1.
"""

from collections.abc import Iterator
from itertools import permutations

import numpy as np


def contrasts(class_count: int) -> list[tuple[int, int]]:
    """The (positive, negative) pairs whose AUCs are averaged, each on the positive class's score."""
    return [(1, 0)] if class_count == 2 else list(permutations(range(class_count), 2))  # type: ignore[arg-type]


def placements(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each score, the share of `others` below it, with ties counting half."""
    others = np.sort(others)
    return (np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")) / (2 * len(others))


def contrasted(truth: np.ndarray, scores: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each contrast: which rows are positive, which negative, and the score that ranks them."""
    for positive, negative in contrasts(scores.shape[1]):
        yield truth == positive, truth == negative, scores[:, positive]


def auc(truth: np.ndarray, scores: np.ndarray) -> float:
    areas = [placements(score[high], score[low]).mean() for high, low, score in contrasted(truth, scores)]
    return float(np.mean(areas))


def roc_curve(truth: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct score, descending, with the false and true positives among rows at or above it."""
    order = np.argsort(-score, kind="stable")
    last_of_tie = np.flatnonzero(np.append(np.diff(score[order]) != 0, True))
    true = np.cumsum(truth[order])[last_of_tie]
    return score[order][last_of_tie], last_of_tie + 1 - true, true
