"""The spellings of ids, sides, views and labels, reduced to one each."""

import pandas as pd

from mammolab.files.tables import Table, squashed

SEVERITY = {"negative": 0, "benign": 1, "recalled-benign": 2, "malignant": 3}
SIDES = {
    **dict.fromkeys(("l", "left", "lt", "links", "gauche", "izquierda", "sinistra"), "L"),
    **dict.fromkeys(("r", "right", "rt", "rechts", "droite", "droit", "derecha", "destra"), "R"),
}
SCREENING_VIEWS = ("CC", "MLO")
OTHER_VIEWS = ("ML", "LM", "LMO", "XCCL", "XCCM", "XCC", "FB", "SIO", "ISO", "AT", "CV")
VIEWS = {
    **{view.lower(): view for view in (*SCREENING_VIEWS, *OTHER_VIEWS)},
    "craniocaudal": "CC",
    "mediolateraloblique": "MLO",
}
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def spelled(table: Table, column: str, spellings: dict[str, str]) -> pd.Series:
    """A column in its standard spelling. Empty cells stay empty; unknown words are an error."""
    cells = table.cells[column]
    standard = cells.map({word: spellings.get(squashed(word), "") for word in cells.unique()})
    table.refuse(
        (standard == "") & (cells != ""),
        lambda row: (
            f'{column} is "{row[column]}", but should be one of {", ".join(dict.fromkeys(spellings.values()))}.'
        ),
    )
    return standard


def comparable_ids(ids: pd.Series) -> pd.Series:
    """Ids without what spreadsheets and typists change: letter case, leading zeros and a trailing ".0"."""
    distinct = ids.drop_duplicates()
    plain = distinct.str.lower().str.replace(r"^0*(\d+?)(\.0+)?$", r"\1", regex=True)
    return ids.map(plain.set_axis(distinct)).astype(plain.dtype)


def most_severe_first(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values("label", key=lambda labels: -labels.map(SEVERITY).astype(float), kind="stable")


def patient_keys(rows: pd.DataFrame) -> pd.Series:
    """A patient is (source, patient)."""
    source = rows["source"].str.lower() if "source" in rows else ""
    return source + "/" + comparable_ids(rows["patient"])


def breast_keys(rows: pd.DataFrame) -> pd.Series:
    """A breast is (patient, exam, side). The key is empty for a row without a side."""
    return (patient_keys(rows) + "/" + comparable_ids(rows["exam"]) + "/" + rows["side"]).where(rows["side"] != "", "")
