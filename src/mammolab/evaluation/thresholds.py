"""Thresholds from validation rows, and decisions from thresholds."""

import pandas as pd

from mammolab.evaluation.score_set import BREAST, score_sets
from mammolab.stats.operating_point import choose_threshold


def fit_thresholds(validation: pd.DataFrame, rule: str) -> dict[str, float]:
    """For one model's rows: its `threshold` and `breast_threshold`, where the rows allow."""
    thresholds: dict[str, float] = {}
    for one in score_sets(validation):
        if one.is_binary and one.rows["truth"].nunique() == 2:
            value = choose_threshold(one.rows["truth"].to_numpy(), one.rows[1].to_numpy(), rule)
            thresholds.setdefault("threshold", value)
            if one.level == BREAST:
                thresholds["breast_threshold"] = value
    return thresholds


def decided(predictions: pd.DataFrame, thresholds: dict[str, float]) -> pd.DataFrame:
    """Two-class predictions, with their thresholds and the decision. A row without a score has none."""
    decisions = {
        f"{level}decision": (score >= thresholds[f"{level}threshold"]).astype("Int64").where(score.notna())
        for level in ("", "breast_")
        if (score := predictions.get(f"{level}score")) is not None and f"{level}threshold" in thresholds
    }
    return predictions.assign(**decisions, **thresholds)
