"""Who a model has seen. The record stays in the run's folder, so that a model can be sent without it."""

from pathlib import Path

import pandas as pd

from mammolab.cohort.vocabulary import comparable_ids, patient_keys
from mammolab.files.digest import file_digest
from mammolab.model.description import Description

SEEN = "seen.csv"


def find_record(model: Path, description: Description) -> pd.DataFrame | None:
    for folder in model.resolve().parents:
        if (file := folder / SEEN).is_file() and file_digest(file) == description.seen_digest:
            record = pd.read_csv(file, dtype=str, keep_default_na=False)
            return record[record["run"] == str(description.run)]
    return None


def has_seen(record: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    """A row without a source is taken for any patient of the same id, since nothing says that she is not."""
    sourced = rows["source"] != "" if "source" in rows else pd.Series(False, rows.index)
    same_id = comparable_ids(rows["patient"]).isin(comparable_ids(record["patient"]))
    same_patient = patient_keys(rows).isin(patient_keys(record)).where(sourced, same_id)
    seen = same_patient | rows["path"].isin(record["path"])
    return seen.groupby(patient_keys(rows)).transform("any")
