"""Intervals for an estimate whose error is a sum of independent terms, one a patient."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from mammolab.stats.scored import ALPHA, Difference, Estimate, Scored, patient_count, unseen_share

Z = float(ndtri(1 - ALPHA / 2))


def normal_interval(value: float, terms: np.ndarray) -> Estimate:
    reach = Z * float(np.sqrt(np.square(terms).sum() * len(terms) / max(len(terms) - 1, 1)))
    return Estimate(value, value - reach, value + reach)


def mean_difference(runs: Sequence[Scored], differences: Sequence[np.ndarray], truth: int) -> Difference:
    """The mean over the runs of paired differences, among the rows of one class."""
    means, terms = [], np.zeros(patient_count(runs))
    for run, difference in zip(runs, differences, strict=True):
        own = difference[run.truth == truth]
        means.append(own.mean())
        terms += np.bincount(run.patients[run.truth == truth], own - own.mean(), len(terms)) / len(own)
    value, low, high = normal_interval(float(np.mean(means)), terms / len(runs))
    if high - low < 1e-12:  # every patient shows the same difference, which leaves the sign test
        reach, patients = unseen_share(runs), sum(run.patients_by_class()[truth] for run in runs)
        return Difference(value, max(value - reach, -1), min(value + reach, 1), 2 * 0.5**patients if value else 1.0)
    return Difference(value, max(low, -1), min(high, 1), 2 * float(ndtr(-abs(value) * Z / (high - value))))
