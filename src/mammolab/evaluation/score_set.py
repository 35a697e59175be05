"""Predictions arranged for statistics: by strategy, task and level, with a breast's rows combined."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from mammolab.cohort.vocabulary import SEVERITY, breast_keys, patient_keys
from mammolab.stats.scored import Scored

BREAST = "breast"
TWO_CLASSES = ("negative", "positive")


@dataclass(frozen=True)
class ScoreSet:
    strategy: str
    task: str
    level: str
    classes: tuple[str, ...]
    rows: pd.DataFrame
    """run, key, patient, truth (a class number), decision, threshold, training_patients,
    calibration_prevalence, and one column of scores a class, named by its number."""

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2

    def by_run(self) -> dict[str, Self]:
        return {str(run): replace(self, rows=rows) for run, rows in self.rows.groupby("run", sort=False)}

    def scored(self) -> list[Scored]:
        """One a run, in the order of `by_run`."""
        rows = self.rows.assign(patient=pd.factorize(self.rows["patient"], sort=True)[0])
        columns = list(range(len(self.classes)))
        return [
            Scored(run["truth"].to_numpy(int), run[columns].to_numpy(float), run["patient"].to_numpy())
            for _, run in rows.groupby("run", sort=False)
        ]

    def why_not_estimable(self) -> str:
        """Empty where an AUC and its interval exist."""
        if self.rows.empty:
            return "not estimable: no rows"
        runs = self.scored()
        for name, run in zip(self.rows["run"].unique(), runs, strict=True):
            for label, count in zip(self.classes, run.patients_by_class(), strict=True):
                if count < 2:
                    where = f" in run {name}" if len(runs) > 1 else ""
                    return f"not estimable: {count} {label} patient{'s' * (count != 1)}{where}, and 2 are needed"
        return ""


def score_sets(predictions: pd.DataFrame) -> list[ScoreSet]:
    """From a table in the form of predictions.csv. Tasks and strategies keep their order."""
    sets = []
    for task, of_task in predictions.groupby("task", sort=False):
        for strategy, table in of_task.groupby("strategy", sort=False):
            classes, rows = _numbered(table)
            level = table["level"].iloc[0]
            breasts = _breasts(rows, table, len(classes))
            if level != BREAST or breasts.empty:
                sets.append(ScoreSet(str(strategy), str(task), level, classes, rows))
            if not breasts.empty:
                sets.append(ScoreSet(str(strategy), str(task), BREAST, classes, breasts))
    return sets


def breast_means(table: pd.DataFrame) -> pd.Series:
    """For each of one model's rows, the mean score of its breast, if it has a side and a score."""
    keys = breast_keys(table)
    return table["score"].groupby(keys).transform("mean").where((keys != "") & table["score"].notna())


def shared_level(sets: list[ScoreSet]) -> str:
    """The finest at which most strategies were scored."""
    levels = [one.level for one in sets]
    return max(levels, key=levels.count)


def _numbered(table: pd.DataFrame) -> tuple[tuple[str, ...], pd.DataFrame]:
    rows = table.reindex(columns=["run", "id", "threshold", "training_patients", "calibration_prevalence"])
    rows = rows.rename(columns={"id": "key"})
    rows["patient"] = table["linked_patient"] if "linked_patient" in table else patient_keys(table)
    if "score" in table and table["score"].notna().any():
        decision = table["decision"].astype(float) if "decision" in table else np.nan
        rows = rows.assign(truth=table["truth"].astype(int), decision=decision)
        rows[0], rows[1] = -table["score"], table["score"]
        return TWO_CLASSES, rows
    columns = [name for name in table if name.startswith("score_") and table[name].notna().any()]
    classes = tuple(name.removeprefix("score_") for name in columns)
    rows = rows.assign(truth=table["truth"].map(classes.index), decision=np.nan)
    rows[list(range(len(classes)))] = table[columns].to_numpy()
    return classes, rows


def _breasts(rows: pd.DataFrame, table: pd.DataFrame, class_count: int) -> pd.DataFrame:
    """A breast takes its rows' most severe label and their mean score, or its calibrated form."""
    severity = table["label"].map(SEVERITY) if "label" in table else pd.Series(np.nan, table.index)
    rows = rows.assign(
        key=breast_keys(table),
        severity=severity if severity.notna().all() else 0,
        threshold=table.get("breast_threshold", np.nan),
        calibration_prevalence=table.get("breast_calibration_prevalence", np.nan),
    )
    if "breast_label" in table:
        # Where a task has left out a breast's most severe row, it has left out the breast.
        worst = table["breast_label"].map(SEVERITY)
        rows = rows[~(worst > severity.groupby([rows["run"], rows["key"]]).transform("max"))]
    rows = rows[rows["key"] != ""]
    scores = list(range(class_count))
    rows[scores] = rows.groupby(["run", "key"])[scores].transform("mean")
    if class_count == 2 and "breast_score" in table:
        rows[1] = table["breast_score"].fillna(rows[1]).loc[rows.index]
        rows[0] = -rows[1]
    breasts = rows.sort_values(["severity", "truth"]).drop_duplicates(["run", "key"], keep="last").sort_index()
    decision = (breasts[1] >= breasts["threshold"]).astype(float).where(breasts["threshold"].notna())
    return breasts.assign(decision=decision).drop(columns="severity")
