"""The paired bootstrap of AUCs, resampling patients within strata.

A replicate is a count for each patient. Scores are sorted once, and each replicate's AUC is a running sum.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from mammolab.stats.auc import contrasted
from mammolab.stats.delong import normal_test
from mammolab.stats.scored import ALPHA, NO_VARIATION, Difference, Estimate, Scored, patient_count, unseen_share

_COUNTS_AT_ONCE = 1 << 18


def bootstrap_test(runs: Sequence[Scored], baseline: Sequence[Scored], *, replicates: int, seed: int) -> Difference:
    """As pROC: p from the difference over the replicates' standard deviation, and a percentile interval."""
    resampling = Resampling(runs)
    ours, theirs = (
        [
            _Ranking(score, high, low, resampling.columns[run.patients])
            for run in side
            for high, low, score in contrasted(run.truth, run.scores)
        ]
        for side in (runs, baseline)
    )
    parts = [
        np.mean([a.auc(counts) - b.auc(counts) for a, b in zip(ours, theirs, strict=True)], axis=0)
        for counts in resampling.draw(replicates, seed)
    ]
    differences = np.concatenate(parts)
    differences = differences[np.isfinite(differences)]  # a replicate can lack a class
    result = normal_test(runs, baseline, float(differences.std(ddof=1)))
    low, high = np.quantile(differences, [ALPHA / 2, 1 - ALPHA / 2])
    return result._replace(low=float(low), high=float(high)) if high - low > NO_VARIATION else result


def percentile_estimate(share: float, drawn: np.ndarray, runs: Sequence[Scored]) -> Estimate:
    low, high = np.nanquantile(drawn, [ALPHA / 2, 1 - ALPHA / 2])
    if high - low < NO_VARIATION:
        reach = unseen_share(runs)
        low, high = max(share - reach, 0), min(share + reach, 1)
    return Estimate(share, float(low), float(high))


class Resampling:
    def __init__(self, runs: Sequence[Scored]) -> None:
        stratum = strata(runs)
        self._sizes = np.bincount(stratum)
        self.columns = np.argsort(np.argsort(stratum, kind="stable"))
        """Each patient's, in the counts."""

    def draw(self, replicates: int, seed: int) -> Iterator[np.ndarray]:
        """How often each patient is drawn, for some replicates at a time."""
        random, step = np.random.default_rng(seed), max(1, _COUNTS_AT_ONCE // len(self.columns))
        for start in range(0, replicates, step):
            yield np.hstack([_draw(size, min(step, replicates - start), random) for size in self._sizes])


def strata(runs: Sequence[Scored]) -> np.ndarray:
    """A number for each patient, shared by those with the same highest class in the same runs."""
    highest = np.full((patient_count(runs), len(runs)), -1)
    for column, run in enumerate(runs):
        np.maximum.at(highest[:, column], run.patients, run.truth)
    return np.unique(highest, axis=0, return_inverse=True)[1].ravel()


def _draw(patients: int, replicates: int, random: np.random.Generator) -> np.ndarray:
    """(replicates, patients): how often each is drawn."""
    drawn = random.integers(patients, size=(replicates, patients), dtype=np.int32)
    drawn += np.arange(replicates, dtype=np.int32)[:, None] * patients
    return np.bincount(drawn.ravel(), minlength=drawn.size).astype(np.int32).reshape(drawn.shape)


class _Ranking:
    def __init__(self, score: np.ndarray, high: np.ndarray, low: np.ndarray, patients: np.ndarray) -> None:
        order = np.argsort(score[low])
        self._negatives, self._positives = patients[low][order], patients[high]
        self._below = np.searchsorted(score[low][order], score[high], "left")
        self._not_above = np.searchsorted(score[low][order], score[high], "right")

    def auc(self, counts: np.ndarray) -> np.ndarray:
        running = np.zeros((len(counts), len(self._negatives) + 1), np.int32)
        np.cumsum(counts.take(self._negatives, axis=1), axis=1, out=running[:, 1:])
        positives = counts.take(self._positives, axis=1)
        beaten = running.take(self._below, axis=1) + running.take(self._not_above, axis=1)
        with np.errstate(invalid="ignore"):
            return np.einsum("ij,ij->i", positives, beaten, dtype=np.int64) / (2 * positives.sum(1) * running[:, -1])
