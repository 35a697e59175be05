"""What is read off the ROC and precision–recall curves."""

from collections.abc import Sequence

import numpy as np

from mammolab.stats.bootstrap import Resampling, percentile_estimate
from mammolab.stats.scored import Estimate, Scored

SPECIFICITIES, SENSITIVITIES = (0.8, 0.9, 0.95), (0.9, 0.95)
_ROUNDING = 1e-9


def curve_points(runs: Sequence[Scored], *, replicates: int, seed: int) -> dict[str, Estimate]:
    """Each is the mean over the runs, with an interval from resampling patients within strata."""
    resampling = Resampling(runs)
    curves = [_Curve(run, resampling.columns[run.patients]) for run in runs]

    def measure(counts: np.ndarray) -> dict[str, np.ndarray]:
        measured = [curve.points(counts) for curve in curves]
        return {name: np.mean([one[name] for one in measured], axis=0) for name in measured[0]}

    drawn = [measure(counts) for counts in resampling.draw(replicates, seed)]
    return {
        name: percentile_estimate(float(value[0]), np.concatenate([part[name] for part in drawn]), runs)
        for name, value in measure(np.ones((1, len(resampling.columns)), np.int32)).items()
    }


class _Curve:
    """Only the positives' scores are worth trying as thresholds."""

    def __init__(self, run: Scored, columns: np.ndarray) -> None:
        score = run.scores[:, 1]
        thresholds, self._classes = -np.unique(-score[run.truth == 1]), []
        for rows in (np.flatnonzero(run.truth == truth) for truth in (0, 1)):
            rows = rows[np.argsort(-score[rows])]
            self._classes.append((columns[rows], np.searchsorted(-score[rows], -thresholds, "right")))

    def points(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        (false, negatives), (true, positives) = (_called(counts, *one) for one in self._classes)
        with np.errstate(invalid="ignore"):
            sensitivity, specificity = true / positives, 1 - false / negatives
            gained = np.diff(sensitivity, prepend=0)
        points = {"average_precision": (gained * true / np.maximum(true + false, 1)).sum(1)}
        for wanted in SPECIFICITIES:
            points[f"sensitivity_at_specificity_{wanted}"] = (sensitivity * (specificity >= wanted - _ROUNDING)).max(1)
        for wanted in SENSITIVITIES:
            points[f"specificity_at_sensitivity_{wanted}"] = (specificity * (sensitivity >= wanted - _ROUNDING)).max(1)
        return points


def _called(counts: np.ndarray, columns: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many of a class are called positive at each threshold, and how many there are."""
    running = np.zeros((len(counts), len(columns) + 1), np.int32)
    np.cumsum(counts.take(columns, axis=1), axis=1, out=running[:, 1:])
    return running.take(ends, axis=1), running[:, -1:]
