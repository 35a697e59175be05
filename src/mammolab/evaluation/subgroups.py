"""subgroups.csv"""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from mammolab.evaluation.groups import groups_of
from mammolab.evaluation.score_set import ScoreSet
from mammolab.stats.delong import delong_interval

USUAL_SUBGROUPS = ("density", "age", "vendor", "site")


def subgroup_table(predictions: pd.DataFrame, sets: Sequence[ScoreSet], columns: Sequence[str] | None) -> pd.DataFrame:
    """At each strategy's finest level. With no `columns`, by those of the usual ones that divide the rows."""
    usual = [column for column in USUAL_SUBGROUPS if column in predictions]
    groupings = {column: groups_of(predictions, column) for column in (usual if columns is None else columns)}
    finest = {(one.task, one.strategy): one for one in reversed(sets)}.values()
    return pd.DataFrame(
        {"strategy": one.strategy, "task": one.task, "level": one.level, "column": column, "group": group}
        | _measure(replace(one, rows=rows))
        for one in reversed(finest)
        for column, groups in groupings.items()
        if columns or groups.nunique() > 1
        for group, rows in one.rows.groupby(groups[one.rows.index], observed=True)
    )


def _measure(one: ScoreSet) -> dict[str, object]:
    rows, nothing = one.rows, float("nan")
    # A small group can lack a class in some run, and the others still say something.
    usable = [run.rows for run in one.by_run().values() if not run.why_not_estimable()]
    auc = delong_interval(replace(one, rows=pd.concat(usable)).scored()) if usable else (nothing,) * 3
    left_out = rows["run"].nunique() - len(usable)
    note = one.why_not_estimable() if not usable else f"{left_out} runs have too few patients" * bool(left_out)
    right = (rows["decision"] == rows["truth"]).where(rows["decision"].notna()).astype(float)
    return {
        "patients": rows["patient"].nunique(),
        "rows": len(rows),
        **dict(zip(("auc", "low", "high"), auc, strict=True)),
        "prevalence": rows["truth"].mean() if one.is_binary else nothing,
        "sensitivity": right[rows["truth"] == 1].mean(),
        "specificity": right[rows["truth"] == 0].mean(),
        "note": note,
    }
