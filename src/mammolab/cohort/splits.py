"""Dividing patients between training, validation and test."""

import math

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
    fixed = pd.Series("train", patients.index) if given is None else given
    draws_test = not (fixed == "test").any()
    if draws_test and settings.runs * settings.test_share > 1 + 1e-9:
        raise StudyError(
            f"split: {settings.runs} runs cannot each test another {settings.test_share:.0%} of the patients; "
            f'set split.test to {1 / settings.runs:.4g} or less, or to "k-fold".'
        )
    runs = []
    for run in range(settings.runs):
        split = fixed
        if draws_test:
            tested = _dealt(patients[fixed == "train"], severity, settings.test_share, run, (seed, "test"))
            split = fixed.mask(patients.isin(tested), "test")
        runs.append(draw_validation(patients, severity, split, settings.validation, seed, run))
    return runs


def draw_folds(patients: pd.Series, severity: pd.Series, split: pd.Series, count: int, salt: object) -> list[pd.Series]:
    """Each row's split, for each fold. Every patient outside the test is in one fold's validation."""
    rest = split.where(split == "test", "train")
    dealt = (_dealt(patients[rest == "train"], severity, 1 / count, fold, (salt, "fold")) for fold in range(count))
    return [rest.mask(patients.isin(chosen), "validation") for chosen in dealt]


def draw_validation(
    patients: pd.Series, severity: pd.Series, given: pd.Series | None, share: float, seed: int, run: int = 0
) -> pd.Series:
    """Each row's split, with a share of the training patients for validation unless some are given."""
    split = pd.Series("train", patients.index) if given is None else given
    if (split == "validation").any():
        return split
    chosen = _dealt(patients[split == "train"], severity, share, 0, (seed, "validation", run))
    return split.mask(patients.isin(chosen), "validation")


def _dealt(patients: pd.Series, severity: pd.Series, share: float, turn: int, salt: tuple[object, ...]) -> list[str]:
    """From each stratum, the `turn`th share of a line that the order of the file does not affect."""
    strata, chosen = severity[patients.index].groupby(patients).max(), []
    for _, stratum in strata.groupby(strata):
        line = sorted(stratum.index, key=lambda patient: digest(salt, patient))
        size = max(share * len(line), len(line) > 1)
        chosen += line[math.floor(turn * size + 0.5) : math.floor((turn + 1) * size + 0.5)]
    return chosen
