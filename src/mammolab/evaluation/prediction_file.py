"""One table of anyone's scores, with its cells checked."""

import pandas as pd

from mammolab.cohort.caveats import CAVEAT_COLUMNS
from mammolab.cohort.vocabulary import SIDES, comparable_ids, spelled
from mammolab.files.tables import Table
from mammolab.settings.errors import TableError

OF_THE_BREAST = ["breast_score", "breast_threshold", "breast_calibration_prevalence"]
_NUMBERS = ("threshold", "training_patients", "calibration_prevalence", *OF_THE_BREAST)
OF_THE_PATIENT = ("patient", "source", "linked_patient", "exam", "side")
KNOWN_COLUMNS = ("truth", "score", "decision", "id", "path", "strategy", "task", "run", "label", *OF_THE_PATIENT)
_BINARY = {
    **dict.fromkeys(("0", "false", "no", "negative", "benign"), 0),
    **dict.fromkeys(("1", "true", "yes", "positive", "malignant"), 1),
}


def parsed(table: Table, described: list[str]) -> pd.DataFrame:
    cells = table.cells
    by_class = [name for name in cells if name.startswith("score_")]
    if "truth" not in cells and "problem" in cells:
        raise TableError(
            f"{table.name} has no truth. Predict on a cohort with labels, as from mammolab cohort --labels."
        )
    table.require("truth", *([] if len(by_class) > 2 else ["score"]))
    rows = cells.filter(dict.fromkeys([*KNOWN_COLUMNS, "level", "breast_label", *CAVEAT_COLUMNS, *described])).copy()
    rows["is_unchecked"] = cells["seen"].str.lower() == "unchecked" if "seen" in cells else False
    rows["is_unlike"] = cells.get("unlike", "") != ""
    for column in OF_THE_PATIENT:
        rows[column] = spelled(table, "side", SIDES) if column == "side" in cells else cells.get(column, "")
    by_class = by_class if len(by_class) > 2 else []
    for column in ("score", *by_class, *_NUMBERS):
        rows[column] = table.numbers(column) if column in cells else float("nan")
    if "label" in rows:
        rows["label"] = rows["label"].str.lower()
    if "level" not in rows and "width" in cells and (cells["width"] != "").any():
        rows["level"] = "lesion"
    truth, task = cells["truth"].str.lower(), cells.get("task", pd.Series("", cells.index))
    given = rows[by_class].notna()
    of_task = given.groupby(task).transform("any")
    # A task has many classes if its truths name them, whatever other score it carries.
    by_classes = (of_task.sum(axis=1) > 2) & ("score_" + truth).isin(by_class).groupby(task).transform("any")
    rows["score"] = rows["score"].mask(by_classes)
    binary, many = rows["score"].notna(), by_classes & (given == of_task).all(axis=1)
    known = pd.Series(False, rows.index)
    for column in by_class:
        known |= (truth == column.removeprefix("score_")) & rows[column].notna()
    table.refuse(many & ~known & (truth != ""), lambda row: f'truth is "{row["truth"]}", which has no score.')
    rows["truth"] = truth.astype(object).where(~binary, _zero_or_one(table.only(binary), "truth"))
    rows["decision"] = _zero_or_one(table.only(binary), "decision") if "decision" in cells else float("nan")
    seen = ~cells["seen"].str.lower().isin(["", "no", "false", "0", "unchecked"]) if "seen" in cells else False
    rows["reason"] = pd.Series("", rows.index).case_when(
        [
            (~binary & ~many, "it has no score"),
            (truth == "", "it has no truth"),
            (pd.Series(seen, rows.index), "the model has seen this patient"),
        ]
    )
    return rows


def _zero_or_one(table: Table, column: str) -> pd.Series:
    words = table.cells[column]
    values = comparable_ids(words.str.replace(",", ".")).map(_BINARY)
    table.refuse(
        values.isna() & (words != ""),
        lambda row: (
            f'{column} should be 0 or 1, but is "{row[column]}". '
            "For more than two classes, give a score_<class> column for each."
        ),
    )
    return values
