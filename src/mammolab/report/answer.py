"""What a report says first, in words that claim no more than the tests show."""

from collections import defaultdict

import pandas as pd

from mammolab.report.findings import Findings
from mammolab.report.numbers import p_value, with_interval
from mammolab.stats.scored import ALPHA, FEW_PATIENTS

SYNTHETIC = "The data are synthetic. These figures say nothing about real patients."
_MOST_STRATEGIES_SPELLED_OUT = 3


def cautions(findings: Findings) -> list[str]:
    """What the reader must know before any number."""
    said = []
    if findings.study and findings.study.synthetic:
        said.append(SYNTHETIC)
    if findings.on_validation:
        said.append(
            "The test rows were not scored. These figures come from the validation rows, which chose the "
            "epoch, the calibration and the threshold, so they are optimistic."
        )
        for name in dict.fromkeys(search for (search, _), _ in findings.searches):
            said.append(f"These rows also chose {name} among many candidates, so comparisons here favour that choice.")
    if 0 < (fewest := _smallest_class(findings)) < FEW_PATIENTS:
        said.append(
            f"One class has only {fewest} of the scored patients. Figures from under {FEW_PATIENTS} are unreliable."
        )
    return said + findings.cautions


def _smallest_class(findings: Findings) -> int:
    return min(one.rows.groupby("truth")["patient"].nunique().min() for one in findings.sets)


def answer(findings: Findings, task: str) -> list[str]:
    """Sentences on one task, at the baseline's finest level."""
    aucs, patients = (table[table["task"] == task] for table in map(findings.overall, ("auc", "patients")))
    own = aucs.drop_duplicates("strategy")
    count = patients["value"].iloc[0]
    kind = "validation " if findings.on_validation else "test " if findings.study else ""
    sentences = [f"On {count:,.0f} {kind}patients, {_performance(own.iloc[0], first=True)}."]
    if len(own) <= _MOST_STRATEGIES_SPELLED_OUT:
        sentences += [f"{_performance(row, first=False)}." for _, row in own.iloc[1:].iterrows()]
    grouped: dict[str, list[str]] = defaultdict(list)
    for strategy, tests in findings.comparisons[findings.comparisons["task"] == task].groupby("strategy", sort=False):
        tests = tests[tests["level"] == tests["level"].iloc[0]].set_index("method")
        if tests["note"].iloc[0]:
            grouped["Too few patients to compare with"].append(str(strategy))
        elif verdict := _verdict(str(strategy), tests, spell_out=len(own) <= _MOST_STRATEGIES_SPELLED_OUT):
            sentences.append(verdict)
        else:
            grouped["No clear difference from"].append(str(strategy))
    baseline = findings.strategies[0]
    return sentences + [f"{words} {baseline}: {', '.join(names)}." for words, names in grouped.items()]


def _performance(row: pd.Series, *, first: bool) -> str:
    if row["note"]:
        return f"the AUC of {row['strategy']} is {row['note']}"
    interval = with_interval(row["value"], row["low"], row["high"])
    text = f"{row['strategy']} has an AUC of {interval.replace('(', '(95% CI ') if first else interval}"
    return f"{text} per {row['level']}" + (", which may be chance" if row["low"] <= 0.5 <= row["high"] else "")


def _verdict(strategy: str, tests: pd.DataFrame, *, spell_out: bool) -> str:
    models = tests.loc["delong"]
    baseline = models["baseline"]
    if "runs" in tests.index and (runs := tests.loc["runs"])["p_adjusted"] < ALPHA:
        word = "better" if runs["difference"] > 0 else "worse"
        return f"{strategy} is a {word} strategy than {baseline}: {_evidence(runs)}."
    if models["p_adjusted"] < ALPHA:
        was_tested = "runs" in tests.index and not tests.loc["runs", "note"]
        word = "higher" if models["difference"] > 0 else "lower"
        limit = "The runs do not show" if was_tested else "It takes three or more runs with separate test sets to show"
        return (
            f"As trained here, {strategy} scores {word} than {baseline}: {_evidence(models)}. "
            f"{limit} that this is more than luck in training."
        )
    return f"{strategy} is not clearly different from {baseline}: {_evidence(models)}." if spell_out else ""


def _evidence(test: pd.Series) -> str:
    difference = with_interval(test["difference"], test["low"], test["high"], signed=True)
    p = p_value(test["p_adjusted"])
    return f"{difference} per {test['level']}, adjusted p {p if p.startswith('<') else '= ' + p}"
