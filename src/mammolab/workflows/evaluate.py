"""mammolab evaluate"""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mammolab.cohort.caveats import caveats, is_leaky
from mammolab.evaluation.comparisons import comparison_table
from mammolab.evaluation.metrics import metric_table
from mammolab.evaluation.predictions import Source, read_predictions
from mammolab.evaluation.results import Results
from mammolab.evaluation.score_set import score_sets
from mammolab.evaluation.thresholds import decided, fit_thresholds
from mammolab.files.outputs import claim_folder
from mammolab.report.findings import Findings
from mammolab.report.page import write_report
from mammolab.settings.errors import StudyError, TableError
from mammolab.settings.study import Evaluation
from mammolab.settings.threshold import check_threshold_rule

_MODEL = ["strategy", "task", "run"]


def evaluate(
    predictions: Source | Sequence[Source],
    *,
    out: str | Path,
    threshold: float | str | None = None,
    validation: Source | Sequence[Source] = (),
    seed: int = 0,
    overwrite: bool = False,
) -> Results:
    """Statistics and a report for files or DataFrames with `truth` and `score`. The first is the baseline.

    Decisions come from a `decision` or `threshold` column, or from `threshold`: a number, or a rule such
    as "f1" or "sensitivity=0.9" to apply to `validation`, which has one table for each of `predictions`.
    """
    read = read_predictions(_listed(predictions))
    table = _with_decisions(read.table, threshold, _listed(validation))
    sets, replicates = score_sets(table), Evaluation().replicates
    metrics = metric_table(sets, replicates=replicates, seed=seed)
    comparisons = comparison_table(sets, table["strategy"].iloc[0], replicates=replicates, seed=seed)
    results = Results(Path(out), metrics=metrics, comparisons=comparisons, exclusions=read.exclusions)
    results = results.stamped_leaky() if is_leaky(table) else results
    claim_folder(results.folder, "an evaluation", overwrite=overwrite)
    results.write_tables(remove_others=False)
    notes = read.notes + [f"{len(read.exclusions):,} rows were left out."] * bool(len(read.exclusions))
    findings = Findings(
        "Evaluation", sets, metrics, comparisons, read.exclusions, caveats(table), notes, is_leaky(table)
    )
    return replace(results, answer=write_report(findings, results.report))


def _listed(sources: Source | Sequence[Source]) -> Sequence[Source]:
    return [sources] if isinstance(sources, str | Path | pd.DataFrame) else sources


def _with_decisions(table: pd.DataFrame, threshold: float | str | None, validation: Sequence[Source]) -> pd.DataFrame:
    if threshold is None and not validation:
        at_threshold = (table["score"] >= table["threshold"]).astype(float).where(table["threshold"].notna())
        return table.assign(decision=table["decision"].fillna(at_threshold))
    number = pd.to_numeric(threshold or 0, errors="coerce") if threshold is not None else math.nan
    if math.isfinite(number) and not validation:
        return decided(table, {"threshold": number, "breast_threshold": number})
    try:
        rule = check_threshold_rule(str(threshold or "f1"))
    except ValueError as error:
        raise StudyError(f"--threshold: {error}.") from None
    if not validation:
        raise StudyError(f"--threshold {rule} needs --validation: a threshold is never fitted to the rows it scores.")
    return _decided_on(read_predictions(validation).table, table, rule)


def _decided_on(validation: pd.DataFrame, table: pd.DataFrame, rule: str) -> pd.DataFrame:
    ours, theirs = (list(rows["strategy"].unique()) for rows in (table, validation))
    if len(ours) != len(theirs):
        raise TableError(f"There are {len(ours)} strategies, but validation scores for {len(theirs)}.")
    if set(ours) != set(theirs):
        validation = validation.assign(strategy=validation["strategy"].map(dict(zip(theirs, ours, strict=True))))
    held_out, parts = dict(list(validation.groupby(_MODEL))), []
    for model, rows in table.groupby(_MODEL, sort=False):
        name = ", ".join(map(str, model))
        if rows["score"].isna().all():
            parts.append(rows)
            continue
        if not (thresholds := fit_thresholds(held_out[model], rule) if model in held_out else {}):
            raise TableError(f"The validation scores lack one class or both for {name}.")
        if _overlap(rows, held_out[model]):
            raise TableError(f"{name}: the validation scores share patients with the rows to evaluate.")
        parts.append(decided(rows.assign(breast_threshold=math.nan), thresholds))
    return pd.concat(parts)


def _overlap(rows: pd.DataFrame, validation: pd.DataFrame) -> bool:
    shared = rows.merge(validation, on="linked_patient")
    # Rows without ids are numbered alike in every file, so there only equal scores show a repeat.
    numbered = shared["id_x"].str.fullmatch(r"row \d+") & (shared["patient_x"] == shared["id_x"])
    return bool(len(shared)) and (not numbered.all() or shared["score_x"].equals(shared["score_y"]))
