"""All that a report is drawn from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from mammolab.evaluation.assessment import Assessment
from mammolab.evaluation.metrics import ALL_RUNS
from mammolab.evaluation.score_set import ScoreSet, shared_level
from mammolab.settings.recipe import Recipe
from mammolab.settings.strategy import Strategy
from mammolab.settings.study import Study


class Picture(NamedTuple):
    pixels: np.ndarray
    """Rows × columns in 0–1, showing nothing but the breast or lesion."""
    caption: str
    explained: np.ndarray | None = None
    """The same in RGB, under its heat map."""


class Gallery(NamedTuple):
    title: str
    pictures: list[Picture]


@dataclass(frozen=True)
class Findings:
    title: str
    assessment: Assessment
    exclusions: pd.DataFrame
    seed: int
    cautions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    leaky: bool = False
    splits: pd.DataFrame = field(default_factory=pd.DataFrame)
    # Only a study has the rest.
    study: Study | None = None
    settings: dict[str, Strategy] = field(default_factory=dict)
    """Of a searched strategy, its first winner's."""
    recipes: dict[str, Recipe] = field(default_factory=dict)
    given_splits: set[str] = field(default_factory=set)
    """Those that the cohort itself names."""
    trials: pd.DataFrame = field(default_factory=pd.DataFrame)
    trial_scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    label_counts: pd.DataFrame = field(default_factory=pd.DataFrame)
    patient_counts: pd.DataFrame = field(default_factory=pd.DataFrame)
    history: pd.DataFrame = field(default_factory=pd.DataFrame)
    jobs: pd.DataFrame = field(default_factory=pd.DataFrame)
    galleries: list[Gallery] = field(default_factory=list)

    @property
    def sets(self) -> list[ScoreSet]:
        return self.assessment.sets

    @property
    def metrics(self) -> pd.DataFrame:
        return self.assessment.metrics

    @property
    def comparisons(self) -> pd.DataFrame:
        return self.assessment.comparisons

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

    @cached_property
    def used_rows(self) -> pd.DataFrame:
        """Of a study, the first run's rows that are in some task. Of an evaluation, the first model's."""
        if not self.study:
            return self.splits
        of_tasks = self.exclusions[self.exclusions["task"] != ""].groupby("id")["task"].nunique()
        in_no_task = self.splits["id"].map(of_tasks) == len(self.study.tasks)
        return self.splits[(self.splits["run"] == 1) & ~in_no_task]

    @property
    def searches(self) -> list[tuple[tuple[str, str], pd.DataFrame]]:
        """The trials of each search and task."""
        return [] if self.trials.empty else list(self.trials.groupby(["search", "task"], sort=False))  # type: ignore[arg-type]

    def metrics_by_set(self, having: str) -> Iterator[tuple[dict[str, str], pd.DataFrame]]:
        """Each task, strategy and level that has this metric, with the value, low and high of all its metrics."""
        for (task, level, strategy), rows in self.overall().groupby(["task", "level", "strategy"], sort=False):
            if having in set(rows["metric"]):
                place = {"Task": str(task), "Strategy": str(strategy), "Level": str(level)}
                yield place, rows.set_index("metric")[["value", "low", "high"]]

    def overall(self, metric: str | None = None) -> pd.DataFrame:
        """The metrics over all runs."""
        rows = self.metrics[self.metrics["run"] == ALL_RUNS]
        return rows if metric is None else rows[rows["metric"] == metric]
