"""VinDr-Mammo."""

import pandas as pd

from mammolab.cohort.sources.birads import labelled_by_birads
from mammolab.cohort.sources.folder import Folder
from mammolab.cohort.sources.found import NO_LESION, Found, Options
from mammolab.cohort.vocabulary import SPLITS, spelled

NAME = "VinDr-Mammo"
_BREASTS, _FINDINGS = "breast-level_annotations.csv", "finding_annotations.csv"
_COLUMNS = ["study_id", "image_id", "laterality", "view_position", "breast_birads", "breast_density", "split"]
_OF_A_FINDING = ["finding_categories", "finding_birads", "xmin", "ymin", "xmax", "ymax"]


def recognises(folder: Folder) -> bool:
    return bool(folder.matching(f"{_BREASTS}|{_FINDINGS}"))


def read(folder: Folder, options: Options) -> Found:
    options.allow_rows(NAME, "lesion")
    lesions = options.rows == "lesion"
    name = _FINDINGS if lesions else _BREASTS
    table = folder.table(name, _COLUMNS + _OF_A_FINDING * lesions, name)
    cells = table.cells
    rows = pd.DataFrame(
        {
            "path": folder.images_named(cells["image_id"]),
            "source": "vindr",
            "patient": cells["study_id"],
            "side": cells["laterality"],
            "view": cells["view_position"],
            "split": spelled(table, "split", SPLITS),
            "density": cells["breast_density"].str[-1].str.lower(),
        }
    )
    if lesions:
        left, top, right, bottom = (table.numbers(edge).round().astype("Int64") for edge in _OF_A_FINDING[2:])
        finding = cells["finding_categories"].str.replace(r"[\[\]']", "", regex=True).str.lower()
        number = (cells.groupby("image_id").cumcount() + 1).astype(str)
        rows = rows.assign(id=cells["image_id"] + "_" + number, finding=finding)
        rows = rows.assign(x=left, y=top, width=right - left, height=bottom - top)
    found = Found(rows).without_missing(cells["image_id"])
    if lesions:
        found.leave_out(found.rows["x"].isna(), NO_LESION)
    return labelled_by_birads(found, cells["finding_birads" if lesions else "breast_birads"])
