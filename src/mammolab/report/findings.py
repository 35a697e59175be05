"""All that a report is drawn from."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from mammolab.evaluation.metrics import ALL_RUNS
from mammolab.evaluation.score_set import ScoreSet, shared_level
from mammolab.settings.strategy import Strategy
from mammolab.settings.study import Study


class Picture(NamedTuple):
    pixels: np.ndarray
    """Rows × columns in 0–1, showing nothing but the breast or lesion."""
    caption: str


class Gallery(NamedTuple):
    title: str
    pictures: list[Picture]


@dataclass(frozen=True)
class Findings:
    title: str
    sets: list[ScoreSet]
    metrics: pd.DataFrame
    comparisons: pd.DataFrame
    exclusions: pd.DataFrame
    cautions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    leaky: bool = False
    # Only a study has the rest.
    study: Study | None = None
    settings: dict[str, Strategy] = field(default_factory=dict)
    """Of a searched strategy, its first winner's."""
    trials: pd.DataFrame = field(default_factory=pd.DataFrame)
    trial_scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    label_counts: pd.DataFrame = field(default_factory=pd.DataFrame)
    patient_counts: pd.DataFrame = field(default_factory=pd.DataFrame)
    history: pd.DataFrame = field(default_factory=pd.DataFrame)
    jobs: pd.DataFrame = field(default_factory=pd.DataFrame)
    galleries: list[Gallery] = field(default_factory=list)

    @property
    def tasks(self) -> list[str]:
        return list(self.metrics["task"].unique())

    @property
    def strategies(self) -> list[str]:
        return list(self.metrics["strategy"].unique())

    @property
    def shared_level(self) -> str:
        return shared_level(self.sets)

    @property
    def on_validation(self) -> bool:
        return self.study is not None and not self.study.evaluation.test

    @property
    def searches(self) -> list[tuple[tuple[str, str], pd.DataFrame]]:
        """The trials of each search and task."""
        return [] if self.trials.empty else list(self.trials.groupby(["search", "task"], sort=False))  # type: ignore[arg-type]

    def overall(self, metric: str | None = None) -> pd.DataFrame:
        """The metrics over all runs."""
        rows = self.metrics[self.metrics["run"] == ALL_RUNS]
        return rows if metric is None else rows[rows["metric"] == metric]
