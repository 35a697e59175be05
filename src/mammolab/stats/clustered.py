"""Intervals for an estimate whose error is a sum of independent terms, one a patient."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from mammolab.stats.scored import ALPHA, NO_VARIATION, Difference, Estimate, Scored, patient_count, unseen_share

Z = float(ndtri(1 - ALPHA / 2))


def normal_interval(value: float, terms: np.ndarray) -> Estimate:
    reach = Z * float(np.sqrt(np.square(terms).sum() * len(terms) / max(len(terms) - 1, 1)))
    return Estimate(value, value - reach, value + reach)


def mean_interval(runs: Sequence[Scored], values: Sequence[np.ndarray], truth: int | None = None) -> Estimate:
    """The mean over the runs of a value a row, among all rows or those of one class."""
    means, terms = [], np.zeros(patient_count(runs))
    for run, of_run in zip(runs, values, strict=True):
        rows = slice(None) if truth is None else run.truth == truth
        means.append(of_run[rows].mean())
        terms += np.bincount(run.patients[rows], of_run[rows] - means[-1], len(terms)) / len(of_run[rows])
    return normal_interval(float(np.mean(means)), terms / len(runs))


def mean_difference(runs: Sequence[Scored], differences: Sequence[np.ndarray], truth: int) -> Difference:
    """The test of paired differences, among the rows of one class."""
    value, low, high = mean_interval(runs, differences, truth)
    if high - low < NO_VARIATION:  # every patient shows the same difference, which leaves the sign test
        reach, patients = unseen_share(runs), sum(run.patients_by_class()[truth] for run in runs)
        return Difference(value, max(value - reach, -1), min(value + reach, 1), 2 * 0.5**patients if value else 1.0)
    return Difference(value, max(low, -1), min(high, 1), 2 * float(ndtr(-abs(value) * Z / (high - value))))
