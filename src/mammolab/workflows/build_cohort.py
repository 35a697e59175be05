"""mammolab cohort"""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import pandas as pd

from mammolab.cohort.exclusions import exclusion_table
from mammolab.cohort.sources import classes, hospital, reader_for
from mammolab.cohort.sources.folder import Folder
from mammolab.cohort.sources.found import Options
from mammolab.cohort.summary import left_out, summarise
from mammolab.files.outputs import portable_path, refuse_other_file, write_table
from mammolab.settings.errors import OutputError, StudyError, TableError
from mammolab.workflows.listing import Listing

_FIRST_COLUMNS = ("path", "id", "source", "patient", "exam", "side", "view", "label", "split")
_OF_AN_EXCLUSION = ["path", "patient", "reason", "detail"]


def build_cohort(
    source: str | Path,
    *,
    out: str | Path,
    labels: str | Path | None = None,
    kind: str | None = None,
    rows: Literal["image", "lesion", "crop"] = "image",
    abnormality: Literal["mass", "calcification", "both"] = "both",
    columns: Mapping[str, str] | None = None,
    mapping: Mapping[str, str] | None = None,
    spread_labels: bool = False,
    source_name: str | None = None,
    overwrite: bool = False,
) -> Listing:
    """Write the cohort of a folder of images or a public data set, and beside it what was left out.

    `columns` names the columns of `labels` by role, as `{"patient": "MRN"}`, and `mapping` turns its
    values into labels, as `{"IDC": "malignant"}`. `source_name` says who numbered the patients.
    """
    root, file, table = Path(source).resolve(), Path(out).resolve(), Path(labels).resolve() if labels else None
    if not root.is_dir():
        raise TableError(f"{source}: no such folder.")
    if table and not table.exists():
        raise TableError(f"{labels}: no such file.")
    if file == table:
        raise OutputError(f"{out} is the table of outcomes; choose another --out.")
    beside = file.with_name(f"{file.stem}-exclusions.csv")
    refuse_other_file(file, columns="path,", overwrite=overwrite)
    refuse_other_file(beside, columns=",".join(_OF_AN_EXCLUSION), overwrite=overwrite)
    folder = Folder(root, table, ignored=(file, beside))
    reader = reader_for(folder, kind)
    if abnormality != "both" and reader.NAME != "CBIS-DDSM":
        raise StudyError(f"--abnormality is for CBIS-DDSM, but this is {reader.NAME}.")
    # A public set's reader may be handed its own table; it recognises that by name.
    unread = table and table.is_file() and not reader.recognises(Folder(table))
    for_own_tables = columns or spread_labels or unread or (mapping and reader is not classes)
    if for_own_tables and reader is not hospital:
        raise StudyError(
            f"This is {reader.NAME}, which has its own labels; --labels can only say where its tables are. "
            "To join your own table, add --kind hospital."
        )
    found = reader.read(folder, Options(rows, abnormality, columns or {}, mapping or {}, spread_labels))
    exclusions = exclusion_table(found.exclusions)[_OF_AN_EXCLUSION]
    if found.rows.empty:
        write_table(beside, exclusions)
        causes = [f"Read as {reader.NAME}, {source} gives no image.", *found.notes, *left_out(exclusions)]
        raise TableError("\n".join([*causes, f"Each is listed in {beside}."]))
    cohort = _tidied(found.rows.assign(source=source_name) if source_name else found.rows)
    paths = {
        name: cohort[name].map(lambda path: portable_path(path, file.parent)) for name in {"path", "mask"} & set(cohort)
    }
    write_table(file, cohort.assign(**paths), overwrite=overwrite)
    write_table(beside, exclusions)
    lines = [f"Read as {reader.NAME}.", *found.notes, *summarise(cohort, exclusions, joined=found.joined)]
    return Listing(cohort, exclusions, "\n".join([*lines, f"Wrote {out} and {beside.name}."]))


def _tidied(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.convert_dtypes().astype(object).fillna("").reset_index(drop=True)
    order = dict.fromkeys([*(name for name in _FIRST_COLUMNS if name in rows), *rows])
    return rows[[name for name in order if name in ("exam", "side", "view") or (rows[name] != "").any()]]
