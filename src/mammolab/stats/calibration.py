"""Making scores into probabilities, and measuring how well they are that."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.special import expit, log_softmax, logit, softmax

from mammolab.settings.record import Record
from mammolab.stats.clustered import mean_interval, normal_interval
from mammolab.stats.scored import Estimate, Scored, patient_count

_LEAST_SLOPE = 0.01
"""Above zero, so that calibration never turns a ranking round or flattens it."""


class Calibration(Record):
    """Platt's scaling, for any number of classes: softmax(slope × log p + offsets)."""

    slope: float
    offsets: tuple[float, ...]

    @classmethod
    def fit(cls, truth: np.ndarray, scores: np.ndarray) -> Self:
        from scipy.optimize import minimize

        logs, classes = _logs(scores), scores.shape[1]
        # Platt's targets stop short of 0 and 1, so a few well separated rows do not give certainty.
        doubt = 1 / (np.bincount(truth, minlength=classes)[truth, None] + 2)
        targets = np.where(np.eye(classes, dtype=bool)[truth], 1 - doubt, doubt / (classes - 1))

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            fitted = log_softmax(parameters[0] * logs + np.r_[0, parameters[1:]], axis=1)
            error = np.exp(fitted) - targets
            return -(targets * fitted).sum(), np.r_[(error * logs).sum(), error.sum(0)[1:]]

        bounds = [(_LEAST_SLOPE, None), *[(None, None)] * (classes - 1)]
        best = minimize(loss, np.r_[1.0, np.zeros(classes - 1)], jac=True, bounds=bounds, tol=1e-12).x.tolist()
        return cls(slope=best[0], offsets=(0, *best[1:]))

    def apply(self, scores: np.ndarray) -> np.ndarray:
        return softmax(self.slope * _logs(scores) + self.offsets, axis=1)


def _logs(scores: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(scores, 1e-300))


def brier_score(runs: Sequence[Scored]) -> Estimate:
    """Not by the stratified bootstrap: where positives are rare, their number is most of its variance."""
    value, low, high = mean_interval(runs, [(run.scores[:, 1] - run.truth) ** 2 for run in runs])
    return Estimate(value, max(low, 0), min(high, 1))


def calibration_slope(runs: Sequence[Scored]) -> Estimate | None:
    """Of the truth's logistic regression on the score's logit: under 1, the scores are too confident.

    It is the mean over the runs, and does not exist where the classes do not overlap.
    """
    slopes, terms = [], np.zeros(patient_count(runs))
    for run in runs:
        logits = logit(run.scores[:, 1].clip(1e-9, 1 - 1e-9))
        high, low = logits[run.truth == 1], logits[run.truth == 0]
        if high.min() >= low.max() or low.min() >= high.max():
            return None
        design, fitted = np.column_stack([(logits - logits.mean()) / logits.std(), np.ones(len(logits))]), np.zeros(2)
        for _ in range(30):  # Newton's method
            chance = expit(design @ fitted)
            inverse = np.linalg.pinv(design.T * (chance * (1 - chance)) @ design)
            influence = (run.truth - chance)[:, None] * design @ inverse
            fitted += influence.sum(0)
        slopes.append(fitted[0] / logits.std())
        terms += np.bincount(run.patients, influence[:, 0] / logits.std(), len(terms))
    return normal_interval(float(np.mean(slopes)), terms / len(runs))


def calibration_curve(truth: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean score and the share of positives, in up to ten groups of about equal size."""
    count = int(np.clip(len(score) // 20, 2, 10))
    group = np.searchsorted(np.unique(np.quantile(score, np.arange(1, count) / count)), score)
    sizes = np.bincount(group)
    return tuple(np.bincount(group, values)[sizes > 0] / sizes[sizes > 0] for values in (score, truth))  # type: ignore[return-value]
