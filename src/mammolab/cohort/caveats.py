"""Marks that ride along with a cohort's rows, so that every report on them says what is doubtful."""

import pandas as pd

BIRADS_PROXY = {"label_from": "birads"}
UNKNOWN_PATIENTS = {"patient_from": "file"}
LEAKY = {"leaky": "true"}

_SENTENCES = (
    (
        LEAKY,
        "LEAKY: images were split without regard to patients, so one woman can be in both training and test. "
        "The figures are inflated, and serve only to measure by how much.",
    ),
    (
        {"optimistic": "true"},
        "Some scores are a search's winner's on the rows that chose it, so their figures are optimistic.",
    ),
    (BIRADS_PROXY, "The labels come from BI-RADS assessments, not pathology, so they are proxies."),
    (
        UNKNOWN_PATIENTS,
        "The patients are unknown, so each file counts as one. If a woman has several files, she can be in "
        "both training and test, and the figures are optimistic.",
    ),
)
CAVEAT_COLUMNS = [column for mark, _ in _SENTENCES for column in mark]


def is_leaky(rows: pd.DataFrame) -> bool:
    return _SENTENCES[0][1] in caveats(rows)


def caveats(rows: pd.DataFrame) -> list[str]:
    return [
        sentence
        for mark, sentence in _SENTENCES
        if all(
            column in rows and (rows[column].astype(str).str.lower() == value).any() for column, value in mark.items()
        )
    ]
