"""The Chinese Mammography Database."""

from mammolab.cohort.scan import scan
from mammolab.cohort.sources.folder import Folder
from mammolab.cohort.sources.found import Found, Options
from mammolab.cohort.vocabulary import SIDES, spelled

NAME = "CMMD"
_TABLE = r"CMMD_clinicaldata_revision.*\.xlsx"


def recognises(folder: Folder) -> bool:
    return bool(folder.matching(_TABLE))


def read(folder: Folder, options: Options) -> Found:
    options.allow_rows(NAME)
    table = folder.table(
        _TABLE,
        ["id1", "leftright", "classification", "age", "abnormality", "subtype"],
        "CMMD_clinicaldata_revision.xlsx",
    )
    breasts = table.cells[["age", "abnormality", "subtype"]].assign(
        patient=table.cells["id1"],
        side=spelled(table, "leftright", SIDES),
        label=spelled(table, "classification", {"benign": "benign", "malignant": "malignant"}),
    )
    found = scan(folder.files)
    images = found.rows[["path", "patient", "exam", "side", "view"]].assign(source="cmmd")
    absent = Found(breasts.merge(images[["patient", "side", "path"]], how="left").fillna({"path": ""}))
    found.exclusions += absent.without_missing(absent.rows["patient"] + " " + absent.rows["side"]).exclusions
    found.rows = images.merge(breasts, on=["patient", "side"], how="left").assign(
        subset=lambda rows: rows["patient"].str[:2]
    )
    found.notes.append("The id's prefix (the subset column) nearly gives the label away; compare within it.")
    return found.leave_out(found.rows["label"].isna(), "no outcome is given for this breast")
