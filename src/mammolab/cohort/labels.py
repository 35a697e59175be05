"""A cohort's labels, as the classes of its tasks."""

from collections.abc import Collection

import pandas as pd

from mammolab.cohort.vocabulary import SEVERITY, comparable_ids
from mammolab.files.tables import Table
from mammolab.settings.errors import did_you_mean, some
from mammolab.settings.task import Task

NO_CLASS = -1


def values_of(rows: pd.DataFrame, task: Task) -> pd.Series:
    """The task's column as the task spells it, so that "Malignant" is "malignant" and "1.0" is "1"."""
    values = comparable_ids(rows[task.column])
    named = pd.Series(task.named)
    return values.replace(dict(zip(comparable_ids(named), named, strict=True)))


def classes_of(rows: pd.DataFrame, task: Task) -> pd.Series:
    """Each row's class number, or NO_CLASS."""
    return values_of(rows, task).map(task.class_of).fillna(NO_CLASS).astype(int)


def check_labels(table: Table, tasks: Collection[Task]) -> None:
    """Every value must be named or ignored by some task on its column."""
    for column in dict.fromkeys(task.column for task in tasks):
        table.require(column)
        _check_column(table, column, [task for task in tasks if task.column == column])


def _check_column(table: Table, column: str, tasks: list[Task]) -> None:
    known = list(dict.fromkeys(value for task in tasks for value in task.named))
    unknown = pd.concat([~values_of(table.cells, task).isin(task.named) for task in tasks], axis=1).all(axis=1)

    def cause(row: pd.Series) -> str:
        if not row[column]:
            return f'{column} is empty. Fill it in, or leave such rows out with ignore = [""] in the task.'
        mend = did_you_mean(row[column], known) or (
            f" Translate {some(sorted(set(table.cells[column][unknown]) - {''}), 12)} with --map in mammolab cohort, "
            "or add them to the study's classes or ignore list."
        )
        return f'{column} "{row[column]}" is in no class of any task ({", ".join(known)}).{mend}'

    table.refuse(unknown, cause)


def severity_of(rows: pd.DataFrame, tasks: Collection[Task]) -> pd.Series:
    """A rank for each row's label: the clinical order where we know the words, else the tasks' own."""
    column = "label" if any(task.column == "label" for task in tasks) else next(iter(tasks)).column
    tasks = [task for task in tasks if task.column == column]
    order = list(dict.fromkeys(value for task in tasks for value in task.class_of))
    if set(order) <= set(SEVERITY):
        order.sort(key=SEVERITY.__getitem__)
    ranks = [values_of(rows, task).map({value: rank for rank, value in enumerate(order)}) for task in tasks]
    return pd.concat(ranks, axis=1).max(axis=1).fillna(NO_CLASS).astype(int)
