"""ChestX-ray14, labelled as the pre-training paper uses it: infiltration against all else."""

import pandas as pd

from mammolab.cohort.sources.folder import Folder, stems_of
from mammolab.cohort.sources.found import Found, Options

NAME = "ChestX-ray14"
_TABLE = r"Data_Entry_2017.*\.csv(\.gz)?"


def recognises(folder: Folder) -> bool:
    return bool(folder.matching(_TABLE))


def read(folder: Folder, options: Options) -> Found:
    options.allow_rows(NAME)
    cells = folder.table(_TABLE, ["image index", "finding labels", "patient id"], "Data_Entry_2017.csv").cells
    infiltration = cells["finding labels"].str.contains(r"(?:^|\|)Infiltration(?:$|\|)")
    rows = pd.DataFrame(
        {
            "path": folder.images_named(stems_of(cells["image index"])),
            "source": "chestxray14",
            "patient": cells["patient id"].str.zfill(8),
            "label": infiltration.map({True: "infiltration", False: "other"}),
            "findings": cells["finding labels"],
        }
    )
    note = 'No breast mask applies: prepare these with region = "image".'
    return Found(rows, notes=[note]).without_missing(cells["image index"])
