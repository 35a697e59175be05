"""mini-MIAS."""

import re

import pandas as pd

from mammolab.cohort.sources.folder import Folder
from mammolab.cohort.sources.found import NO_LESION, Found, Options
from mammolab.cohort.vocabulary import most_severe_first
from mammolab.settings.errors import TableError

NAME = "mini-MIAS"
_SIDE = 1024
_ROW = re.compile(
    r"^[ \t]*(?P<image>mdb\d{3})[ \t]+(?P<tissue>[FGD])[ \t]+(?P<finding>[A-Z]{4})"
    r"(?:[ \t]+(?P<severity>[BM])(?:[ \t]+(?P<x>\d+)[ \t]+(?P<y>\d+)[ \t]+(?P<radius>\d+))?)?",
    re.MULTILINE,
)


def recognises(folder: Folder) -> bool:
    return bool(folder.matching(r"mdb\d{3}\.\w+") and folder.matching(r"info\.txt"))


def read(folder: Folder, options: Options) -> Found:
    options.allow_rows(NAME, "lesion")
    # The rows are ASCII, whatever the prose before them is in.
    text = "\n".join(file.read_text(encoding="latin-1") for file in folder.matching(r"info\.txt")[:1])
    cells = pd.DataFrame([row.groupdict() for row in _ROW.finditer(text)])
    if cells.empty:
        raise TableError(f'{folder.root} needs an Info.txt with rows such as "mdb001 G CIRC B 535 425 197".')
    number = cells["image"].str[3:].astype(int)
    label = cells["severity"].map({"B": "benign", "M": "malignant"}).mask(cells["finding"] == "NORM", "negative")
    rows = pd.DataFrame(
        {
            "path": folder.images_named(cells["image"]),
            "source": "mias",
            "patient": ((number + 1) // 2).map("{:03}".format),
            "side": (number % 2).map({1: "R", 0: "L"}),
            "view": "MLO",
            "label": label,
            "tissue": cells["tissue"],
            "finding": cells["finding"],
        }
    )
    if options.rows == "image":
        found = Found(most_severe_first(rows).groupby(cells["image"]).head(1).sort_index())
    else:
        x, y, radius = (pd.to_numeric(cells[name]).astype("Int64") for name in ("x", "y", "radius"))
        rows = rows.assign(x=x - radius, y=_SIDE - y - radius, width=2 * radius, height=2 * radius)  # y counts upwards
        found = Found(rows).leave_out(label == "negative", NO_LESION)
        found.leave_out(found.rows["width"].isna(), "its finding has no coordinates", cells["image"])
    return found.leave_out(found.rows["label"].isna(), "it has no severity", cells["image"]).without_missing(
        cells["image"]
    )
