"""Marks that ride along with a cohort's rows, so that every report on them says what is doubtful."""

import pandas as pd

BIRADS_PROXY = {"label_from": "birads"}
UNKNOWN_PATIENTS = {"patient_from": "file"}

_SENTENCES = (
    (BIRADS_PROXY, "The labels come from BI-RADS assessments, not pathology, so they are proxies."),
    (
        UNKNOWN_PATIENTS,
        "The patients are unknown, so each file counts as one. If a woman has several files, she can be in "
        "both training and test, and the figures are optimistic.",
    ),
)
CAVEAT_COLUMNS = [column for mark, _ in _SENTENCES for column in mark]


def caveats(rows: pd.DataFrame) -> list[str]:
    return [
        sentence
        for mark, sentence in _SENTENCES
        if all(column in rows and (rows[column] == value).any() for column, value in mark.items())
    ]
