"""DeLong's variance of an AUC, with Obuchowski's (1997) extension to rows clustered in patients.

An AUC is, to first order, a sum of independent terms, one a patient. So are a mean over pairs of classes,
a mean over runs and a difference, which lets one formula serve them all.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from mammolab.stats.auc import auc, contrasts, placements
from mammolab.stats.clustered import Z
from mammolab.stats.scored import (
    NO_VARIATION,
    Difference,
    Estimate,
    Scored,
    patient_count,
    smallest_class,
    unseen_share,
)


def mean_auc(runs: Sequence[Scored]) -> float:
    return float(np.mean([auc(run.truth, run.scores) for run in runs]))


def delong_interval(runs: Sequence[Scored]) -> Estimate:
    """For the mean of the runs' AUCs, with their models held fixed."""
    value, error = mean_auc(runs), _standard_error(_terms(runs))
    reach = Z * error if error > NO_VARIATION else unseen_share(runs)
    return Estimate(value, max(value - reach, 0), min(value + reach, 1))


def delong_test(runs: Sequence[Scored], baseline: Sequence[Scored]) -> Difference:
    """Both must hold the same rows in the same order."""
    error = _standard_error(_terms(runs) - _terms(baseline))
    return normal_test(runs, baseline, error)


def normal_test(runs: Sequence[Scored], baseline: Sequence[Scored], error: float) -> Difference:
    """The test of a difference in AUC, given its standard error."""
    difference = mean_auc(runs) - mean_auc(baseline)
    if error > NO_VARIATION:
        reach, p = Z * error, 2 * float(ndtr(-abs(difference) / error))
    else:
        same = all(np.array_equal(one.scores, other.scores) for one, other in zip(runs, baseline, strict=True))
        # Every patient shows the same difference, which leaves the sign test.
        p = 1.0 if abs(difference) < NO_VARIATION else min(1.0, 2 * 0.5 ** smallest_class(runs))
        reach = 0.0 if same else unseen_share(runs)
    return Difference(difference, max(difference - reach, -1), min(difference + reach, 1), p)


def _terms(runs: Sequence[Scored]) -> np.ndarray:
    """(2, classes, patients): what each patient's rows of each class add to the error of the mean AUC.

    The first is corrected for the patients in that class, and the second for all patients.
    """
    class_count, patients = runs[0].scores.shape[1], patient_count(runs)
    pairs = contrasts(class_count)
    total = np.zeros((2, class_count, patients))
    for run in runs:
        terms = np.zeros((class_count, patients))
        for positive, negative in pairs:
            for own, other, sign in ((positive, negative, 1), (negative, positive, -1)):
                rows, score = run.truth == own, run.scores[:, positive]
                placed = sign * placements(score[rows], score[run.truth == other])
                terms[own] += np.bincount(run.patients[rows], placed - placed.mean(), patients) / len(placed)
        in_class, in_all = np.array(run.patients_by_class())[:, None], len(np.unique(run.patients))
        total[0] += terms * np.sqrt(in_class / (in_class - 1))
        total[1] += terms * np.sqrt(in_all / (in_all - 1))
    return total / (len(pairs) * len(runs))


def _standard_error(terms: np.ndarray) -> float:
    within_classes = np.square(terms[0]).sum()
    between_classes = np.square(terms[1].sum(0)).sum() - np.square(terms[1]).sum()
    return float(np.sqrt(max(within_classes + between_classes, 0)))
