"""mammolab evaluate"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from mammolab.cohort.caveats import caveats, is_leaky
from mammolab.evaluation.assessment import assess
from mammolab.evaluation.predictions import OF_THE_BREAST, Source, read_predictions
from mammolab.evaluation.results import Results
from mammolab.evaluation.shortcuts import shortcut_cautions
from mammolab.evaluation.thresholds import decided, fit_thresholds
from mammolab.files.claims import Claim
from mammolab.report.findings import Findings
from mammolab.report.page import write_report
from mammolab.settings.errors import StudyError, TableError
from mammolab.settings.evaluation import Evaluation
from mammolab.settings.study_file import explain
from mammolab.settings.threshold import check_threshold_rule

_MODEL = ["strategy", "task", "run"]


def evaluate(
    predictions: Source | Sequence[Source],
    *,
    out: str | Path,
    threshold: float | str | None = None,
    validation: Source | Sequence[Source] = (),
    subgroups: Sequence[str] | None = None,
    reader: Mapping[str, object] | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Results:
    """Statistics and a report for files or DataFrames with `truth` and `score`. The first is the baseline.

    Decisions come from a `decision` or `threshold` column, or from `threshold`: a number, or a rule such
    as "f1" or "sensitivity=0.9" to apply to `validation`, which has one table for each of `predictions`.
    `subgroups` and `reader` are as in a study's [evaluation].
    """
    try:
        settings = Evaluation.model_validate({"subgroups": subgroups, "reader": reader})
    except ValidationError as error:
        raise StudyError(explain(error, "evaluate")) from None
    sources = [one if isinstance(one, pd.DataFrame) else Path(one) for one in _listed(predictions)]
    read = read_predictions(sources, settings)
    claim = Claim(Path(out), "an evaluation", {f"table {n}": one for n, one in enumerate(sources, 1)}, overwrite)
    claim.check()
    table = _with_decisions(read.table, threshold, _listed(validation))
    assessment = assess(table, settings, baseline=table["strategy"].iloc[0], seed=seed)
    results = Results(Path(out), exclusions=read.exclusions, **assessment.tables())  # type: ignore[arg-type]
    results = results.stamped_leaky() if is_leaky(table) else results
    notes = read.notes + [f"{len(read.exclusions):,} rows were left out."] * bool(len(read.exclusions))
    findings = Findings("Evaluation", assessment, read.exclusions, seed, _cautions(table), notes, is_leaky(table))
    first = assessment.sets[0]
    findings = replace(findings, splits=table[(table["strategy"] == first.strategy) & (table["task"] == first.task)])
    with claim.held():
        results.report.unlink(missing_ok=True)
        results.write_tables(replacing=assessment.tables())
        return replace(results, answer=write_report(findings, results.report))


def _cautions(table: pd.DataFrame) -> list[str]:
    cases = table.drop_duplicates(["task", "id"]).groupby("task", sort=False)["truth"]
    truths = {str(task): pd.Series(pd.factorize(truth, sort=True)[0], truth.index) for task, truth in cases}
    said = caveats(table) + shortcut_cautions(table, truths)
    if unlike := table.loc[table["is_unlike"], "id"].nunique():
        said.append(f"{unlike:,} of {table['id'].nunique():,} inputs were flagged as unlike the model's training data.")
    if table["is_unchecked"].any():
        said.append(
            "The model was away from its run's folder, so overlap with its training patients is unchecked. "
            "If it has seen some of these patients, the figures are too high."
        )
    return said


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
    return _decided_on(read_predictions(validation, Evaluation()).table, table, rule)


def _decided_on(validation: pd.DataFrame, table: pd.DataFrame, rule: str) -> pd.DataFrame:
    ours, theirs = (list(rows["strategy"].unique()) for rows in (table, validation))
    if len(ours) != len(theirs):
        raise TableError(f"There are {len(ours)} strategies, but validation scores for {len(theirs)}.")
    if set(ours) != set(theirs):
        validation = validation.assign(strategy=validation["strategy"].map(dict(zip(theirs, ours, strict=True))))
    # A threshold for calibrated breast scores would not suit plain means, nor the other way round.
    if any(rows["breast_score"][rows["side"] != ""].isna().any() for rows in (validation, table)):
        validation, table = (rows.assign(**dict.fromkeys(OF_THE_BREAST, math.nan)) for rows in (validation, table))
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
