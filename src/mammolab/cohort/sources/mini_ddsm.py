"""Mini-DDSM: the whole DDSM as ordinary images."""

import pandas as pd

from mammolab.cohort.sources.folder import Folder, stems_of
from mammolab.cohort.sources.found import DENSITIES, NO_LESION, Found, Options
from mammolab.cohort.sources.outlines import with_boxes
from mammolab.cohort.vocabulary import SIDES, spelled

NAME = "Mini-DDSM"
_TABLE = r"DataWMask\.xlsx"
_LABELS = {"normal": "negative", "benign": "benign", "cancer": "malignant"}


def recognises(folder: Folder) -> bool:
    return bool(folder.matching(_TABLE))


def read(folder: Folder, options: Options) -> Found:
    options.allow_rows(NAME, "lesion")
    table = folder.table(
        _TABLE, ["filename", "view", "side", "status", "tumour_contour", "density", "age"], "DataWMask.xlsx"
    )
    cells, status = table.cells, spelled(table, "status", _LABELS)
    patient, side = cells["filename"].str.extract(r"^([A-Z]_\d+)")[0], spelled(table, "side", SIDES)
    outlines = cells.filter(like="tumour_contour").stack()
    outlines = outlines[~outlines.isin(["-", ""])].droplevel(1)
    outlined = pd.Series(cells.index.isin(outlines.index), cells.index)
    rows = pd.DataFrame(
        {
            "path": folder.images_named(stems_of(cells["filename"])),
            "source": "ddsm",
            "patient": patient,
            "side": side,
            "view": cells["view"],
            # The status is the case's, but only a breast with an outline has the finding.
            "label": status.where(outlined.groupby([patient, side]).transform("any"), "negative"),
            "density": cells["density"].map(DENSITIES),
            "age": cells["age"],
            "site": patient.str[0],
        }
    )
    found = Found(rows, notes=["Normal cases come from two of the four sites, so the site predicts the label."])
    unplaced = (status != "negative") & ~outlined.groupby(patient).transform("any")
    found.leave_out(unplaced, "its case has a finding, but no outline says in which breast")
    found.without_missing(cells["filename"])
    if options.rows == "image":
        return found
    found.leave_out(~outlined[found.rows.index], NO_LESION)
    outlines = outlines[outlines.index.isin(found.rows.index)]
    found.rows = found.rows.loc[outlines.index].reset_index(drop=True)
    return with_boxes(found, pd.Series([[mask] if mask else [] for mask in folder.images_named(stems_of(outlines))]))
