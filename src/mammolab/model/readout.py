"""From the members' raw scores to calibrated probabilities and decisions, for rows and for breasts."""

from typing import Self

import numpy as np
import pandas as pd

from mammolab.evaluation.score_set import BREAST, breast_means, score_sets
from mammolab.evaluation.thresholds import decided, fit_thresholds
from mammolab.settings.record import Record
from mammolab.stats.calibration import Calibration


class Readout(Record):
    members: tuple[Calibration, ...]
    breast: Calibration | None = None
    """Of the mean of a breast's scores."""
    thresholds: dict[str, float] = {}
    prevalences: dict[str, float] = {}
    """Among the rows and breasts that it was calibrated on. Its probabilities hold only at these."""

    def scores(self, raw: np.ndarray) -> np.ndarray:
        """`raw` is (members, rows, classes)."""
        return np.mean([member.apply(own) for member, own in zip(self.members, raw, strict=True)], axis=0)

    def fitted_to(self, validation: pd.DataFrame, rule: str) -> Self:
        """`validation` holds each member's calibrated scores of its own held-out rows."""
        if "score" not in validation:
            return self
        prevalences, breast = {"calibration_prevalence": float(validation["truth"].mean())}, None
        for one in score_sets(validation):
            truth, means = one.rows["truth"].to_numpy(), one.rows[1].to_numpy()
            if one.level == BREAST and len(set(truth)) == 2:
                prevalences["breast_calibration_prevalence"] = float(truth.mean())
                if validation["level"].iloc[0] != BREAST:  # or its scores are those of breasts already
                    breast = Calibration.fit(truth, np.column_stack([1 - means, means]))
        calibrated = self.model_copy(update={"breast": breast, "prevalences": prevalences})
        thresholds = fit_thresholds(calibrated._with_breast_scores(validation), rule)
        return calibrated.model_copy(update={"thresholds": thresholds})

    def finished(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table with `scores`, and now with all that follows from them."""
        if not self.thresholds:
            return table
        return decided(self._with_breast_scores(table), self.thresholds).assign(**self.prevalences)

    def _with_breast_scores(self, table: pd.DataFrame) -> pd.DataFrame:
        means = breast_means(table).to_numpy()
        return table.assign(
            breast_score=self.breast.apply(np.column_stack([1 - means, means]))[:, 1] if self.breast else means
        )
