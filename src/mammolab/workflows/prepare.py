"""mammolab prepare"""

import os
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from pydantic import ValidationError

from mammolab.cohort.duplicates import is_linked, link_patients
from mammolab.cohort.exclusions import excluded, exclusion_table
from mammolab.cohort.summary import left_out
from mammolab.cohort.table import BOX, Cohort, picture_names, read_cohort
from mammolab.cohort.vocabulary import patient_keys
from mammolab.files.atomic import write_bytes
from mammolab.files.claims import Claim, file_marks
from mammolab.files.outputs import portable_path, write_table
from mammolab.files.parallel import in_threads
from mammolab.imaging.cache import Cached
from mammolab.imaging.grey import as_bytes
from mammolab.imaging.resample import resize
from mammolab.report.review import outlined, rows_to_show, write_review
from mammolab.settings.errors import ImageError, OutputError, StudyError
from mammolab.settings.preprocessing import Preprocessing
from mammolab.settings.study_file import explain
from mammolab.workflows.listing import Listing

_FOLDERS = {"path": "images", "mask": "masks", "thumbnail": "review"}


def prepare(
    cohort: str | Path | pd.DataFrame,
    *,
    out: str | Path,
    size: int | tuple[int, int] | None = None,
    settings: Mapping[str, object] | None = None,
    overwrite: bool = False,
) -> Listing:
    """Write what a network would see, with its masks and a page to review them.

    `settings` are keys of a study's [preprocessing], as `{"clahe": 2}`.
    """
    keys = {key.removeprefix("preprocessing."): value for key, value in (settings or {}).items()}
    try:
        wanted = Preprocessing.model_validate(keys if size is None else keys | {"size": size})
    except ValidationError as error:
        raise StudyError(explain(error, "preprocessing")) from None
    source = cohort if isinstance(cohort, pd.DataFrame) else Path(cohort)
    table, folder = read_cohort(source), Path(out).resolve()
    written = tuple(f"{folder / name}{os.sep}" for name in _FOLDERS.values())
    if table.cells["path"].str.startswith(written).any():
        raise OutputError(
            f"The cohort's own images lie in {out}, where prepare would replace them. Choose another --out."
        )
    with Claim(Path(out), "prepare", {"cohort": file_marks(source)}, overwrite).held():
        return _prepare(table, wanted.settled(has_boxes=table.has_boxes), Path(out))


def _prepare(table: Cohort, preprocessing: Preprocessing, out: Path) -> Listing:
    folder = out.resolve()
    entries, problems = table.prepared(preprocessing)
    exclusions = exclusion_table([excluded(table.cells.loc[problems.index], "unreadable", detail=problems)])
    write_table(folder / "exclusions.csv", exclusions[["id", "path", "patient", "reason", "detail"]])
    if entries.empty:
        raise ImageError(f"Nothing could be prepared. {table.cells['path'].iloc[0]}: {problems.iloc[0]}.")
    source = table.cells.loc[entries.index]
    groups = link_patients({"cohort": (source, entries)})["cohort"]
    shares = is_linked(source, groups)
    names = picture_names(source)
    rows = source.drop(columns=[*BOX, "mask"], errors="ignore").assign(
        original=source["path"],
        doubts=entries.map(lambda entry: entry.doubts),
        shares_an_image_with=groups.where(shares, ""),
        **{column: names.map(lambda name, sub=sub: str(folder / sub / name)) for column, sub in _FOLDERS.items()},
    )
    shown = rows_to_show(rows)
    rows["thumbnail"] = rows["thumbnail"].where(rows.index.isin(shown.index), "")
    _clear(folder)
    files = list(zip(entries, rows[list(_FOLDERS)].to_numpy().tolist(), strict=True))
    rows["flipped"] = in_threads(lambda one: _write(*one, preprocessing), files, "Writing images")
    relative = rows.assign(
        **{column: rows[column].map(lambda path: portable_path(path, folder)) for column in _FOLDERS}
    )
    write_table(folder / "prepared.csv", relative.drop(columns="thumbnail"))
    write_review(folder / "review.html", relative.loc[shown.index], len(rows), exclusions)
    lines = [
        f"Prepared {len(rows):,} of {len(table.cells):,} rows, at {'×'.join(map(str, preprocessing.shape))}.",
        f"Doubtful masks: {(rows['doubts'] != '').sum():,}",
        f"Patients who share an image with another: {patient_keys(source)[shares].nunique():,}",
        *left_out(exclusions),
        f"Review: {out / 'review.html'}",
    ]
    return Listing(rows.drop(columns="thumbnail").reset_index(drop=True), exclusions, "\n".join(lines))


def _clear(folder: Path) -> None:
    """Remove the pictures of an earlier `prepare` and the pages that list them, and nothing else."""
    for page in ("prepared.csv", "review.html"):
        (folder / page).unlink(missing_ok=True)
    for name in _FOLDERS.values():
        (folder / name).mkdir(exist_ok=True)
        for file in (folder / name).glob(f"*-{'[0-9a-f]' * 8}.png"):
            file.unlink()


def _write(entry: Cached, paths: list[str], settings: Preprocessing) -> bool:
    prepared = entry.whole()
    pixels, mask = resize(prepared.pixels, settings.shape), resize(prepared.mask * np.uint8(255), settings.shape)
    pictures = (
        as_bytes(pixels) if settings.bits == 8 else pixels,
        (mask > 127) * np.uint8(255),
        outlined(prepared.thumbnail, prepared.thumbnail_mask),
    )
    for path, picture in zip(paths, pictures, strict=True):
        if path:
            write_bytes(Path(path), cv2.imencode(".png", picture)[1].data)
    return prepared.flipped
