"""The report's tables on a search."""

import numpy as np
import pandas as pd

from mammolab.report.findings import Findings
from mammolab.report.numbers import p_value
from mammolab.report.search_choices import Effect, drawn_columns, effects
from mammolab.stats.multiplicity import holm

_LEADERS = 10


def rung_table(findings: Findings) -> pd.DataFrame:
    return pd.DataFrame(
        _place(findings, search, task)
        | {"Rung": rung, "Epochs": rows["epochs"].max(), "Trained": rows["validation_auc"].count()}
        | {state.capitalize(): (rows["state"] == state).sum() for state in ("failed", "over budget")}
        | {"Operations": f"{rows['operations'][rows['validation_auc'].notna()].sum():.2g}"}
        for (search, task), trials in findings.searches
        for rung, rows in trials.groupby("rung")
    )


def leaderboard(findings: Findings) -> pd.DataFrame:
    records = []
    for (search, task), trials in findings.searches:
        finished = trials[trials["validation_auc"].notna()].sort_values(["rung", "validation_auc"], ascending=False)
        for run, rows in finished.drop_duplicates(["run", "trial"]).groupby("run"):
            shown = rows[(np.arange(len(rows)) < _LEADERS) | (rows["state"] == "chosen")]
            for (_, row), (_, drawn) in zip(shown.iterrows(), drawn_columns(shown).iterrows(), strict=True):
                records.append(
                    _place(findings, search, task)
                    | ({"Run": run} if trials["run"].nunique() > 1 else {})
                    | {"Trial": f"{row['trial']}\n{row['chosen_for']}".strip(), "Epochs": row["epochs"]}
                    | {"AUC, optimistic": f"{row['validation_auc']:.3f}"}
                    | ({} if pd.isna(row["validation_f2"]) else {"F2, optimistic": f"{row['validation_f2']:.3f}"})
                    | {_heading(str(key)): _cell(value) for key, value in drawn.dropna().items()}
                )
    return pd.DataFrame(records).fillna("–")


def choice_table(findings: Findings) -> pd.DataFrame:
    records = []
    for (search, task), trials in findings.searches:
        found = effects(trials)
        for effect, adjusted in zip(found, holm(np.array([effect.p for effect in found])), strict=True):
            records.append(
                _place(findings, search, task)
                | {"Choice": effect.choice, "Share explained": f"{effect.share:.0%}", "Holm's p": p_value(adjusted)}
                | {"Best": _extreme(effect, -1), "Worst": _extreme(effect, 0)}
            )
    return pd.DataFrame(records)


def _place(findings: Findings, search: str, task: str) -> dict[str, object]:
    return ({"Search": search} if findings.trials["search"].nunique() > 1 else {}) | {"Task": task}


def _heading(key: str) -> str:
    return key.split(".")[-1].replace("_", " ").capitalize()


def _cell(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).strip("[]").replace('"', "") or "none"


def _extreme(effect: Effect, end: int) -> str:
    label = sorted(effect.aucs, key=lambda label: np.median(effect.aucs[label]))[end]
    return f"{label}\nmedian AUC {np.median(effect.aucs[label]):.3f}"
