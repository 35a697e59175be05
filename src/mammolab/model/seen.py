"""Who a model has seen. The record stays in the run's folder, so that a model can be sent without it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import safetensors.numpy

from mammolab.cohort.vocabulary import comparable_ids, patient_keys
from mammolab.files.atomic import write_bytes
from mammolab.files.digest import digest, file_digest
from mammolab.files.formulas import restored
from mammolab.files.outputs import write_table
from mammolab.imaging.fingerprint import matching_pairs
from mammolab.model.description import Description

_TABLE, _FINGERPRINTS = "seen.csv", "seen.safetensors"


@dataclass(frozen=True)
class Seen:
    rows: pd.DataFrame
    """source, patient, path"""
    fingerprints: np.ndarray
    """One a row."""

    @classmethod
    def of(cls, rows: pd.DataFrame, entries: pd.Series) -> Self:
        rows = rows.drop_duplicates("path")
        listed = rows[["patient", "path"]].assign(source=rows.get("source", ""))
        return cls(listed, np.stack([entry.fingerprint() for entry in entries[rows.index]]))

    def includes(self, rows: pd.DataFrame, entries: pd.Series) -> pd.Series:
        """By id or by image. An id without a source counts as any equal id, since nothing says otherwise."""
        sourced = rows["source"] != "" if "source" in rows else pd.Series(False, rows.index)
        same_id = comparable_ids(rows["patient"]).isin(comparable_ids(self.rows["patient"]))
        seen = patient_keys(rows).isin(patient_keys(self.rows)).where(sourced, same_id)
        if len(entries := entries[~seen[entries.index]]):
            pairs = matching_pairs(np.stack([entry.fingerprint() for entry in entries]), self.fingerprints)
            seen[entries.index[[row for row, _ in pairs]]] = True
        return seen.groupby(rows.get("linked_patient", patient_keys(rows))).transform("any")


def write_seen(folder: Path, by_run: dict[int, list[Seen]]) -> str:
    """Gives the digest by which a model knows this record again."""
    parts = [(run, seen) for run, of_run in by_run.items() for seen in of_run]
    table = pd.concat([seen.rows.assign(run=run) for run, seen in parts], ignore_index=True)
    table["image"] = pd.factorize(table["path"])[0]
    prints = np.concatenate([seen.fingerprints for _, seen in parts])[~table["image"].duplicated()]
    write_bytes(folder / _FINGERPRINTS, safetensors.numpy.save({"fingerprints": prints}))
    write_table(folder / _TABLE, table[["run", "source", "patient", "path", "image"]].drop_duplicates())
    return _digest_of(folder)


def find_seen(model: Path, description: Description) -> Seen | None:
    for folder in model.resolve().parents:
        table, prints = folder / _TABLE, folder / _FINGERPRINTS
        if table.is_file() and prints.is_file() and _digest_of(folder) == description.seen_digest:
            rows = pd.read_csv(table, dtype=str, keep_default_na=False).map(restored)
            rows = rows[rows["run"] == str(description.run)]
            fingerprints = safetensors.numpy.load_file(prints)["fingerprints"][rows["image"].astype(int)]
            return Seen(rows[["source", "patient", "path"]], fingerprints)
    return None


def _digest_of(folder: Path) -> str:
    return digest(file_digest(folder / _TABLE), file_digest(folder / _FINGERPRINTS))
