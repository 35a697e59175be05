"""The RSNA 2022 screening mammography challenge."""

import numpy as np
import pandas as pd

from mammolab.cohort.sources.folder import Folder
from mammolab.cohort.sources.found import Found, Options
from mammolab.cohort.vocabulary import spelled
from mammolab.files.tables import read_table

NAME = "RSNA 2022"
_TABLE = r"train\.csv"
_COLUMNS = ["patient_id", "image_id", "laterality", "view", "cancer", "density", "difficult_negative_case"]
_FLAGS = {"0": "0", "false": "0", "1": "1", "true": "1"}
_KEPT = {"age": "age", "site_id": "site", "machine_id": "machine", "implant": "implant", "birads": "birads"}


def recognises(folder: Folder) -> bool:
    return any(_COLUMNS[-1] in read_table(file, expected=_COLUMNS).cells for file in folder.matching(_TABLE)[:1])


def read(folder: Folder, options: Options) -> Found:
    options.allow_rows(NAME)
    table = folder.table(_TABLE, _COLUMNS, "train.csv")
    cells = table.cells
    table.filled("cancer")
    cancer, recalled = (spelled(table, flag, _FLAGS) == "1" for flag in ("cancer", "difficult_negative_case"))
    rows = pd.DataFrame(
        {
            "path": folder.images_named(cells["image_id"]),
            "id": cells["image_id"],
            "source": "rsna",
            "patient": cells["patient_id"],
            "side": cells["laterality"],
            "view": cells["view"],
            "label": np.select([cancer, recalled], ["malignant", "recalled-benign"], "negative"),
            "density": cells["density"].str.lower(),
            **{ours: cells[theirs].str.removesuffix(".0") for theirs, ours in _KEPT.items() if theirs in cells},
        }
    )
    return Found(rows).without_missing(cells["image_id"])
