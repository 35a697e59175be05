"""A cohort as one preprocessing presents it to a network: one input a row, or one a pair of views."""

from dataclasses import dataclass

import pandas as pd

from mammolab.cohort.labels import NO_CLASS, classes_of
from mammolab.cohort.views import pair_views, stacked
from mammolab.cohort.vocabulary import breast_keys
from mammolab.settings.errors import TableError
from mammolab.settings.preprocessing import Preprocessing
from mammolab.settings.task import Task
from mammolab.study.material import Material
from mammolab.training.job import Examples


@dataclass(frozen=True)
class Inputs:
    rows: pd.DataFrame
    samples: pd.Series
    """Of the rows that were opened."""
    unpaired: pd.DataFrame

    def examples(self, rows: pd.DataFrame, task: Task) -> Examples:
        return Examples(tuple(self.samples[rows.index]), tuple(classes_of(rows, task).tolist()))

    def in_task(self, task: Task) -> pd.DataFrame:
        return self.rows[classes_of(self.rows, task) != NO_CLASS]


def inputs_of(material: Material, preprocessing: Preprocessing, severity: pd.Series, columns: set[str]) -> Inputs:
    """A pair stands in its MLO row, with the `columns` of its breast's most severe row."""
    rows, entries = material.rows, material.pixels[preprocessing.as_prepared()]
    if preprocessing.views == "single":
        return Inputs(rows, entries.map(lambda entry: (entry,)), rows[:0])
    pairs = pair_views(rows)
    if pairs.empty:
        raise TableError(
            f'{material.cohort.name}: views = "{preprocessing.views}" needs breasts with an MLO and a CC view, '
            "but there are none. Check the side and view columns."
        )
    worst = severity.groupby(breast_keys(rows)).idxmax()[pairs.index]
    paired = rows.loc[pairs["MLO"]].assign(**{name: rows.loc[worst, name].to_numpy() for name in columns})
    samples = stacked(pairs[pairs.isin(set(entries.index)).all(axis=1)], entries)
    return Inputs(paired.assign(view="MLO+CC").sort_values("id"), samples, rows.drop([*pairs["MLO"], *pairs["CC"]]))
