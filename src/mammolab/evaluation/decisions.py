"""Decisions for anyone's scores, at a threshold that was never fitted to them."""

import math
from collections.abc import Sequence

import pandas as pd

from mammolab.evaluation.prediction_file import OF_THE_BREAST
from mammolab.evaluation.predictions import Source, read_predictions
from mammolab.evaluation.thresholds import decided, fit_thresholds
from mammolab.settings.errors import StudyError, TableError
from mammolab.settings.evaluation import Evaluation
from mammolab.settings.threshold import check_threshold_rule

_MODEL = ["strategy", "task", "run"]


def with_decisions(table: pd.DataFrame, threshold: float | str | None, validation: Sequence[Source]) -> pd.DataFrame:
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
