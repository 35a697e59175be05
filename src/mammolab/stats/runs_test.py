"""The test that counts luck in training, and so can compare strategies."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr, stdtrit

from mammolab.stats.auc import auc
from mammolab.stats.delong import normal_test
from mammolab.stats.scored import ALPHA, NO_VARIATION, Difference, Scored

LEAST_RUNS = 3


def runs_test(runs: Sequence[Scored], baseline: Sequence[Scored], *, test_to_train: float) -> Difference:
    """Nadeau and Bengio's t test, whose variance allows for the runs' shared training patients."""
    differences = np.array(
        [auc(a.truth, a.scores) - auc(b.truth, b.scores) for a, b in zip(runs, baseline, strict=True)]
    )
    count, mean = len(differences), float(differences.mean())
    error = float(np.sqrt(differences.var(ddof=1) * (1 / count + test_to_train)))
    if error < NO_VARIATION:
        # Without variation there is only the sign test on the runs.
        return normal_test(runs, baseline, 0)._replace(p=1.0 if abs(mean) < NO_VARIATION else 2 * 0.5**count)
    reach = error * float(stdtrit(count - 1, 1 - ALPHA / 2))
    return Difference(mean, mean - reach, mean + reach, 2 * float(stdtr(count - 1, -abs(mean) / error)))
