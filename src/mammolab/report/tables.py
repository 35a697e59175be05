"""The report's tables, with every cell as text."""

import pandas as pd

from mammolab.evaluation.metrics import OPTIMISTIC
from mammolab.report.findings import Findings
from mammolab.report.numbers import p_value, percent, with_interval

_RATES = {
    "accuracy": "Accuracy",
    "ppv": "PPV",
    "fdr": "FDR",
    "sensitivity": "Sensitivity",
    "fnr": "FNR",
    "fpr": "FPR",
    "specificity": "Specificity",
    "f0.5": "F0.5",
    "f1": "F1",
    "f2": "F2",
    "f2_all_positive": "F2, all called positive",
}
_METHODS = {"delong": "DeLong", "bootstrap": "Bootstrap", "runs": "Runs"}


def auc_table(findings: Findings) -> pd.DataFrame:
    aucs = findings.overall("auc")
    cells = [row.note or with_interval(row.value, row.low, row.high) for row in aucs.itertuples()]
    if len(findings.tasks) == 1:
        return _spread(aucs.assign(cell=cells, column="AUC per " + aucs["level"]), ["strategy"], "column")
    narrow = [cell.replace(": ", "\n").replace(" (", "\n").replace(" to ", "–").rstrip(")") for cell in cells]
    table = aucs.assign(cell=narrow, **{"AUC per": aucs["level"]}).sort_values("level", key=_in_order, kind="stable")
    return _spread(table, ["AUC per", "strategy"], "task")


def p_table(findings: Findings) -> pd.DataFrame:
    """The pre-training paper's Table 3, with the runs test beside its bootstrap."""
    tests = findings.comparisons[findings.comparisons["method"] != "delong"]
    if tests.empty or len(findings.tasks) == 1:
        return pd.DataFrame()
    tests = tests[tests["level"] == tests.groupby("strategy")["level"].transform("first")]
    cells = [f"{p_value(row.p)}\nHolm {p_value(row.p_adjusted)}" if not row.note else "–" for row in tests.itertuples()]
    table = tests.assign(cell=cells, test=tests["method"].map(_METHODS)).sort_values("test", kind="stable")
    return _spread(table, ["test", "strategy", "level"], "task")


def label_table(findings: Findings) -> pd.DataFrame:
    """The pre-training paper's Table 1."""
    counts = findings.label_counts
    if not counts.empty:
        counts = pd.concat([counts, pd.DataFrame([{"label": "Total", **counts[["patients", "rows"]].sum()}])])
    return counts.rename(columns=str.capitalize)


def stage_table(findings: Findings) -> pd.DataFrame:
    if findings.jobs.empty:
        return pd.DataFrame()
    stages = findings.jobs[(findings.jobs["stage"] != "target") & (findings.jobs["state"] == "done")]
    return pd.DataFrame(
        {
            "Strategy": strategy,
            "Stage": stage,
            "Training rows": _span(runs["training_rows"]),
            "Patients left out for the target": _span(runs["held_out_patients"]),
            "Validation AUC": _span(runs["validation_auc"], ".3f"),
            "Jobs": runs["job"].nunique(),
        }
        for (strategy, stage), runs in stages.groupby(["strategy", "stage"], sort=False)
    )


def rate_table(findings: Findings) -> pd.DataFrame:
    """The lesion paper's Table 2."""
    records = []
    for place, metric in findings.metrics_by_set("f1"):
        source = f"{findings.study.threshold_rule(place['Strategy'])}, validation" if findings.study else "given"
        for prefix, how in (("", source), (OPTIMISTIC, "optimistic")):
            if prefix + "f1" in metric.index:
                threshold = metric["value"].get(prefix + "threshold")
                records.append(
                    place
                    | {"Threshold": how if threshold is None else f"{threshold:.3g}\n{how}"}
                    | {title: percent(*metric.loc[prefix + name]) for name, title in _RATES.items()}
                )
    return pd.DataFrame(records)


def comparison_table(findings: Findings) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Task": row.task,
            "Strategy": row.strategy,
            "Level": row.level,
            "Test": _METHODS[row.method],
            f"AUC less {row.baseline}'s": row.note or with_interval(row.difference, row.low, row.high, signed=True),
            "p": p_value(row.p),
            "Holm's p": p_value(row.p_adjusted),
            "Paired": f"{row.paired:,}" + (f"\n{row.unpaired:,} without a partner" if row.unpaired else ""),
        }
        for row in findings.comparisons.itertuples()
    )


def split_table(findings: Findings) -> pd.DataFrame:
    counts = findings.patient_counts
    if counts.empty:
        sizes = pd.concat([findings.overall("patients"), findings.overall("rows")])
        sizes = sizes.assign(cell=sizes["value"].map("{:,.0f}".format))
        return _spread(sizes, ["task", "strategy", "level"], "metric")

    over_runs = counts.groupby(["task", "class", "split"], sort=False)[["patients", "rows"]].agg(_span).reset_index()
    cells = over_runs["patients"] + " patients\n" + over_runs["rows"] + " rows"
    return _spread(over_runs.assign(cell=cells), ["task", "class"], "split")


def exclusion_counts(findings: Findings) -> pd.DataFrame:
    keys = [key for key in ("cohort", "strategy", "task", "run") if (findings.exclusions[key] != "").any()]
    counts = findings.exclusions.groupby([*keys, "reason"], sort=False).size()
    return counts.rename("rows").reset_index().rename(columns=str.capitalize)


def _span(numbers: pd.Series, form: str = ",") -> str:
    return "–".join(dict.fromkeys(f"{number:{form}}" for number in (numbers.min(), numbers.max())))


def _in_order(values: pd.Series) -> pd.Series:
    return pd.Series(pd.factorize(values)[0], values.index)


def _spread(table: pd.DataFrame, rows: list[str], columns: str) -> pd.DataFrame:
    """A pivot of `cell` that keeps the order of first appearance."""
    wide = table.pivot_table(index=rows, columns=columns, values="cell", aggfunc="first", sort=False)
    return wide.fillna("–").reset_index().rename(columns=lambda name: name[0].upper() + name[1:])
