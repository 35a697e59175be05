"""The report's tables on calibration, operating points, subgroups and a reader."""

import pandas as pd

from mammolab.report.findings import Findings
from mammolab.report.numbers import p_value, percent, with_interval
from mammolab.stats.curve_points import SENSITIVITIES, SPECIFICITIES

_POINTS = {
    "average_precision": "Average precision",
    **{f"sensitivity_at_specificity_{one}": f"Sensitivity at {one:.0%} specificity" for one in SPECIFICITIES},
    **{f"specificity_at_sensitivity_{one}": f"Recalls avoided at {one:.0%} sensitivity" for one in SENSITIVITIES},
}
_SHARES = {"prevalence": "Prevalence here", "calibration_prevalence": "When calibrated", "mean_score": "Mean score"}


def point_table(findings: Findings) -> pd.DataFrame:
    return pd.DataFrame(
        place | {title: percent(*metric.loc[name]) for name, title in _POINTS.items()}
        for place, metric in findings.metrics_by_set("average_precision")
    )


def calibration_table(findings: Findings) -> pd.DataFrame:
    return pd.DataFrame(
        place
        | {title: percent(metric["value"][name]) + "%" for name, title in _SHARES.items() if name in metric.index}
        | {"Slope": with_interval(*metric.loc["calibration_slope"]), "Brier score": with_interval(*metric.loc["brier"])}
        for place, metric in findings.metrics_by_set("brier")
    ).fillna("–")


def subgroup_table(findings: Findings) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Task": row.task,
            "Strategy": row.strategy,
            "Group": f"{row.column}: {row.group}",
            "Patients": f"{row.patients:,}",
            "Prevalence": percent(row.prevalence),
            "AUC": "\n".join(filter(None, [with_interval(row.auc, row.low, row.high), row.note.split(": ")[-1]])),
            "Sensitivity": percent(row.sensitivity),
            "Specificity": percent(row.specificity),
        }
        for row in findings.assessment.subgroups.itertuples()
    )


def reader_table(findings: Findings) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Task": row.task,
            "Strategy": row.strategy,
            "Level": row.level,
            "Measure": "AUC" if row.metric == "auc" else row.metric.capitalize(),
            "Model": "–" if row.note else f"{row.model:.3f}",
            "Reader": "–" if row.note else f"{row.reader:.3f}",
            "Difference": row.note or with_interval(row.difference, row.low, row.high, signed=True),
            "Holm's p": p_value(row.p_adjusted),
            "Paired": f"{row.paired:,}" + (f"\n{row.unrated:,} not rated" if row.unrated else ""),
        }
        for row in findings.assessment.reader.itertuples()
    )
