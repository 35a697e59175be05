"""How much of the spread in some values lies between their groups."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.stats import kruskal


def group_effect(groups: Sequence[np.ndarray]) -> tuple[float, float]:
    """The share of the variance in ranks that the groups explain beyond chance, and Kruskal and Wallis's p."""
    values = np.concatenate(groups)
    if not 1 < len(groups) < len(values) or values.min() == values.max():
        return math.nan, math.nan
    statistic, p = kruskal(*groups)
    return max(0.0, (statistic - len(groups) + 1) / (len(values) - len(groups))), float(p)
