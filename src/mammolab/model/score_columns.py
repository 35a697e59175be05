"""A model's scores, as the columns of a table of predictions."""

import numpy as np
import pandas as pd

from mammolab.cohort.labels import NO_CLASS, classes_of
from mammolab.settings.task import Task

_PREDICTION_COLUMNS = (
    *("strategy", "task", "run", "level", "truth", "score", "decision", "threshold", "breast_threshold"),
    *("training_patients", "seen", "doubts", "unlike", "problem", "fold", "optimistic", "heat_map", "peak_x", "peak_y"),
    *("breast_score", "breast_decision", "calibration_prevalence", "breast_calibration_prevalence"),
)


def is_prediction_column(column: str) -> bool:
    return column in _PREDICTION_COLUMNS or column.startswith("score_")


def with_scores(rows: pd.DataFrame, scores: np.ndarray, task: Task) -> pd.DataFrame:
    """Adds `truth`, where the rows have the task's column, and the scores. NaN stands for no score."""
    classes = classes_of(rows, task) if task.column in rows else None
    clashing = list(filter(is_prediction_column, rows))
    table = rows.rename(columns={name: f"cohort_{name}" for name in clashing})
    if len(task.groups) == 2:
        if classes is not None:
            table["truth"] = classes.astype("Int64").where(classes != NO_CLASS)
        return table.assign(score=scores[:, 1])
    names = dict(enumerate(task.classes))
    if classes is not None:
        table["truth"] = classes.map(names)
    table[[f"score_{name}" for name in task.classes]] = scores
    return table.assign(decision=pd.Series(scores.argmax(1), rows.index).map(names).where(np.isfinite(scores[:, 0])))
