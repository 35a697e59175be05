"""Dividing patients between training, validation and test."""

import numpy as np
import pandas as pd

from mammolab.files.digest import digest
from mammolab.files.tables import Table
from mammolab.settings.errors import StudyError
from mammolab.settings.study import Split

SPLIT_NAMES = ("train", "validation", "test")


def given_splits(cohort: Table, patients: pd.Series) -> pd.Series | None:
    """The cohort's own `split` column, once it is known to keep each patient on one side."""
    if "split" not in cohort.cells or (cohort.cells["split"] == "").all():
        return None
    splits = cohort.filled("split")
    first = splits.groupby(patients).transform("first")
    cohort.refuse(
        splits != first,
        lambda row: (
            f'patient "{row["patient"]}" is in {row["split"]} here, but in {first[row.name]} in row '
            f"{patients.index[patients == patients[row.name]][0]}. Put all her rows on one side, "
            "or remove the split column."
        ),
    )
    return splits


def leaks_through_images(given: pd.Series, groups: pd.Series) -> pd.Series:
    """The rows whose patient shares an image with someone in a later split, and must give way to her."""
    rank = given.map(SPLIT_NAMES.index)
    return rank < rank.groupby(groups).transform("max")


def draw_splits(
    patients: pd.Series, severity: pd.Series, given: pd.Series | None, settings: Split, seed: int
) -> list[pd.Series]:
    """Each row's split, for each run. Only what `given` leaves open is drawn.

    A patient's stratum is her most severe label. Drawn test sets never overlap.
    """
    strata = severity.groupby(patients).max()
    fixed = pd.Series("train", strata.index) if given is None else given.groupby(patients).first()
    draws_test = not (fixed == "test").any()
    if draws_test and settings.runs * settings.test > 1 + 1e-9:
        raise StudyError(
            f"split: {settings.runs} runs cannot each test another {settings.test:.0%} of the patients; "
            f"set split.test to {1 / settings.runs:.4g} or less."
        )
    runs = []
    for run in range(settings.runs):
        split = fixed.copy()
        if draws_test:
            share = (run * settings.test, (run + 1) * settings.test)
            split[_dealt(strata[fixed == "train"], share, (seed, "test"))] = "test"
        if not (fixed == "validation").any():
            share = (0, settings.validation)
            split[_dealt(strata[split == "train"], share, (seed, "validation", run))] = "validation"
        runs.append(patients.map(split))
    return runs


def _dealt(strata: pd.Series, share: tuple[float, float], salt: tuple[object, ...]) -> list[str]:
    """From each stratum, the patients who stand within `share` of a line that their order in the file
    does not affect."""
    chosen = []
    for _, stratum in strata.groupby(strata):
        line = sorted(stratum.index, key=lambda patient: digest(salt, patient))
        start, stop = np.floor(np.multiply(share, len(line)) + 0.5).astype(int)
        chosen += line[start:stop]
    return chosen
