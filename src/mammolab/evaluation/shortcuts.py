"""Whether the place or the machine alone gives the label away."""

import pandas as pd

from mammolab.evaluation.groups import ORIGINS, groups_of
from mammolab.stats.auc import auc

_LEAST_AUC, _MOST_P = 0.6, 0.01


def shortcut_cautions(rows: pd.DataFrame, truths: dict[str, pd.Series]) -> list[str]:
    """`truths` has each task's class numbers, for the rows in that task."""
    said = []
    for column in (column for column in ORIGINS if column in rows and rows[column].nunique() > 1):
        groups = groups_of(rows, column).astype(str)
        found = {task: _auc_of(groups[truth.index], truth, rows["linked_patient"]) for task, truth in truths.items()}
        if (worst := max(found.values(), default=0)) >= _LEAST_AUC:
            of_task = f" of {max(found, key=found.__getitem__)}" * (len(found) > 1)
            said.append(
                f"The {column} alone predicts the label{of_task}, with an AUC of {worst:.2f}. A network can learn "
                f"that in place of the disease, so judge it by its AUC within each {column}."
            )
    return said


def _auc_of(groups: pd.Series, truth: pd.Series, patients: pd.Series) -> float:
    """Of each group's own shares of the classes; 0.5 where the patients do not show that they differ."""
    from scipy.stats import chi2_contingency

    once = truth.groupby(patients[truth.index]).idxmax()
    counts = pd.crosstab(groups[once], truth[once])
    if min(counts.shape) < 2 or chi2_contingency(counts).pvalue > _MOST_P:
        return 0.5
    return auc(pd.factorize(truth, sort=True)[0], pd.crosstab(groups, truth, normalize="index").loc[groups].to_numpy())
