"""Thresholds, and how the decisions at a threshold perform."""

import math
from collections.abc import Sequence

import numpy as np

from mammolab.stats.auc import roc_curve
from mammolab.stats.bootstrap import percentile_estimate, strata
from mammolab.stats.scored import Estimate, Scored, patient_count


def choose_threshold(truth: np.ndarray, score: np.ndarray, rule: str) -> float:
    """Scores at or above it are called positive. It lies midway between two scores, so rounding is harmless."""
    values, false, true = roc_curve(truth, score)
    thresholds = np.r_[np.nextafter(values[0], np.inf), (values[:-1] + values[1:]) / 2, values[-1]]
    false, true = np.r_[0, false], np.r_[0, true]
    at = rates(np.stack([false[-1] - false, false, true[-1] - true, true], axis=-1))
    name, _, wanted = rule.partition("=")
    if not wanted:
        return float(thresholds[np.argmax(at[name])])
    other = at["specificity" if name == "sensitivity" else "sensitivity"]
    return float(thresholds[np.argmax(np.where(at[name] >= float(wanted) - 1e-12, other + 1e-9 * at[name], -1))])


def best_f2(truth: np.ndarray, score: np.ndarray) -> float:
    called = score >= choose_threshold(truth, score, "f2")
    return float(rates(np.bincount(2 * truth + called, minlength=4))["f2"])


def rates(counts: np.ndarray) -> dict[str, np.ndarray]:
    """From counts whose last axis is true negatives, false positives, false negatives, true positives."""
    tn, fp, fn, tp = np.moveaxis(counts.astype(float), -1, 0)

    def f(beta: float, tp: np.ndarray = tp, fp: np.ndarray = fp, fn: np.ndarray | int = fn) -> np.ndarray:
        return (1 + beta**2) * tp / ((1 + beta**2) * tp + beta**2 * fn + fp)

    with np.errstate(invalid="ignore"):
        return {
            "accuracy": (tp + tn) / (tp + tn + fp + fn),
            "ppv": tp / (tp + fp),
            "fdr": fp / (tp + fp),
            "sensitivity": tp / (tp + fn),
            "fnr": fn / (tp + fn),
            "fpr": fp / (tn + fp),
            "specificity": tn / (tn + fp),
            "f0.5": f(0.5),
            "f1": f(1),
            "f2": f(2),
            "f2_all_positive": f(2, tp + fn, fp + tn, 0),
        }


def rate_intervals(
    runs: Sequence[Scored], decisions: Sequence[np.ndarray], *, replicates: int, seed: int
) -> dict[str, Estimate]:
    """Each rate's mean over the runs, with a percentile interval from resampling patients within strata."""
    counts = np.zeros((patient_count(runs), len(runs), 4), int)
    for index, (run, decision) in enumerate(zip(runs, decisions, strict=True)):
        np.add.at(counts[:, index], (run.patients, 2 * run.truth + decision), 1)
    random, stratum = np.random.default_rng(seed), strata(runs)
    drawn = np.zeros((replicates, len(runs), 4))
    for index in range(stratum.max() + 1):
        # Patients with equal counts are interchangeable, so it is enough to draw how many of each kind.
        kinds, sizes = np.unique(counts[stratum == index], axis=0, return_counts=True)
        drawn += np.tensordot(random.multinomial(sizes.sum(), sizes / sizes.sum(), replicates), kinds, 1)
    observed, estimates = rates(counts.sum(0)), {}
    for name, values in rates(drawn).items():
        value = float(observed[name].mean())
        if np.isnan(value) or name == "f2_all_positive":  # which follows from the prevalence alone
            estimates[name] = Estimate(value, math.nan, math.nan)
        else:
            estimates[name] = percentile_estimate(value, values.mean(1), runs)
    return estimates
