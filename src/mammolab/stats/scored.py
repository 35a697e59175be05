"""What the statistics take and give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

ALPHA = 0.05
FEW_PATIENTS = 10
"""With fewer in a class, the figures are unreliable."""
NO_VARIATION = 1e-12
"""A spread below this is rounding."""


@dataclass(frozen=True)
class Scored:
    """One model's scores for the test rows of one run."""

    truth: np.ndarray
    scores: np.ndarray
    patients: np.ndarray
    """Numbers from 0, the same for a patient in every run."""

    def patients_by_class(self) -> list[int]:
        return [len(np.unique(self.patients[self.truth == index])) for index in range(self.scores.shape[1])]


class Estimate(NamedTuple):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


class Difference(NamedTuple):
    """A difference, its 95% interval and its two-sided p-value."""

    difference: float
    low: float
    high: float
    p: float


def patient_count(runs: Sequence[Scored]) -> int:
    return max(int(run.patients.max()) for run in runs) + 1


def smallest_class(runs: Sequence[Scored]) -> int:
    """The patients in the class that has fewest."""
    pooled = Scored(*(np.concatenate(part) for part in zip(*(vars(run).values() for run in runs), strict=True)))
    return min(pooled.patients_by_class())


def unseen_share(runs: Sequence[Scored]) -> float:
    """How common a kind of patient can be and still be absent from the sample: Clopper and Pearson's bound.

    It gives an interval its width where the sample shows no variation at all, as in perfect separation.
    """
    return 1 - (ALPHA / 2) ** (1 / smallest_class(runs))
