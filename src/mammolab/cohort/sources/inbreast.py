"""INbreast."""

import re

import pandas as pd

from mammolab.cohort.sources.birads import labelled_by_birads
from mammolab.cohort.sources.folder import Folder
from mammolab.cohort.sources.found import DENSITIES, Found, Options
from mammolab.cohort.vocabulary import comparable_ids

NAME = "INbreast"
_TABLE = r"INbreast\.(csv|xlsx?)"
_IMAGE = re.compile(r"(?P<number>\d+)_(?P<patient>[0-9a-f]+)_MG_[LR]_[A-Z]+_ANON\.dcm", re.IGNORECASE)


def recognises(folder: Folder) -> bool:
    return bool(folder.matching(_TABLE))


def read(folder: Folder, options: Options) -> Found:
    options.allow_rows(NAME)
    table = folder.table(
        _TABLE, ["laterality", "view", "acquisition date", "file name", "acr", "bi-rads"], "INbreast.csv"
    )
    cells = table.cells[table.cells["file name"].str.fullmatch(r"\d+(\.0)?") & (table.cells["view"] != "")]
    number = comparable_ids(cells["file name"])
    named = [(match, file) for file in folder.files if (match := _IMAGE.fullmatch(file.name))]
    rows = pd.DataFrame(
        {
            "path": number.map({match["number"]: str(file) for match, file in named}).fillna(""),
            "source": "inbreast",
            # The table's own ids were removed, and the names' "ML" is the table's MLO.
            "patient": number.map({match["number"]: match["patient"] for match, _ in named}),
            "exam": cells["acquisition date"],
            "side": cells["laterality"],
            "view": cells["view"].replace("ML", "MLO"),
            "density": comparable_ids(cells["acr"]).map(DENSITIES),
        }
    )
    return labelled_by_birads(Found(rows).without_missing(number), cells["bi-rads"])
