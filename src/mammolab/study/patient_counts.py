"""How many patients each class has in each split, and whether that is enough."""

from itertools import product

import pandas as pd

from mammolab.cohort.labels import classes_of
from mammolab.cohort.splits import SPLIT_NAMES
from mammolab.settings.errors import TableError
from mammolab.settings.study import Study


def count_patients(study: Study, rows: pd.DataFrame, splits: dict[int, dict[int, pd.Series]]) -> pd.DataFrame:
    counts = []
    for name, task in study.tasks.items():
        classes = classes_of(rows, task)
        for run, folds in splits.items():
            for (fold, split), part in product(folds.items(), SPLIT_NAMES):
                for number, label in enumerate(task.class_names):
                    patients = rows.loc[(split == part) & (classes == number), "linked_patient"]
                    counts.append((name, run, fold, part, label, patients.nunique(), len(patients)))
    return pd.DataFrame(counts, columns=["task", "run", "fold", "split", "class", "patients", "rows"])


def refuse_small_classes(counts: pd.DataFrame, file: str) -> None:
    runs = counts["run"].nunique()
    counts = counts.assign(total=counts.groupby(["task", "run", "fold", "class"])["patients"].transform("sum"))
    for _, empty in counts[counts["patients"] == 0].iterrows():
        if 0 < empty["total"] < runs:
            raise TableError(
                f'{file}: class "{empty["class"]}" of task "{empty["task"]}" has {empty["total"]} patients, fewer '
                f"than the {runs} runs. Lower split.runs, or add patients."
            )
        raise TableError(
            f'{file}: the {empty["split"]} split of run {empty["run"]} has no "{empty["class"]}" patient for task '
            f'"{empty["task"]}"; the cohort has {empty["total"]}. Add patients, or change the split column, '
            "or split.test, split.validation, split.folds or split.runs."
        )
