"""CBIS-DDSM, from TCIA, from the Imaging Data Commons, or as JPEGs."""

import re
from collections import defaultdict
from pathlib import Path

import pandas as pd

from mammolab.cohort.headers import read_headers
from mammolab.cohort.sources.folder import IMAGE_SUFFIXES, Folder
from mammolab.cohort.sources.found import DENSITIES, Found, Options
from mammolab.cohort.sources.outlines import is_mask, with_boxes
from mammolab.cohort.vocabulary import SIDES, most_severe_first, spelled
from mammolab.files.parallel import in_threads
from mammolab.files.tables import read_table
from mammolab.imaging.read import ImageFile
from mammolab.settings.errors import ImageError, TableError

NAME = "CBIS-DDSM"
_TABLES = r"(mass|calc)_case_description_(train|test)_set.*\.csv"
_SUBJECT = re.compile(r"(Mass|Calc)-(Training|Test)_P_\d{5}")
_LABELS = {"malignant": "malignant", "benign": "recalled-benign", "benignwithoutcallback": "negative"}
_PATHS = {"image": "image file path", "crop": "cropped image file path", "outline": "roi mask file path"}


def recognises(folder: Folder) -> bool:
    unlabelled = folder.labels is None and any(
        _SUBJECT.match(part) for file in folder.files for part in file.parts[-4:-1]
    )
    return bool(folder.matching(_TABLES)) or unlabelled


def read(folder: Folder, options: Options) -> Found:
    wanted = {"mass": ["mass"], "calcification": ["calc"], "both": ["mass", "calc"]}[options.abnormality]
    kinds = [kind for kind in wanted if folder.matching(_TABLES.replace("(mass|calc)", kind))] or wanted
    cases = pd.concat([_cases(folder, kind, split) for kind in kinds for split in ("train", "test")], ignore_index=True)
    notes = [
        f"There are no {kind}_case_description tables, so those are absent." for kind in wanted if kind not in kinds
    ]
    torn = cases.groupby("patient")["split"].transform("nunique") > 1
    if torn.any():
        cases.loc[torn, "split"] = "test"
        notes.append(f"{cases.loc[torn, 'patient'].nunique()} patients are in both official splits; they go to test.")

    files = _files_by_series(folder, set(cases[list(_PATHS)].stack()))
    # The tables often swap a lesion's crop and mask, so both series' files are candidates for either.
    candidates = pd.Series(
        [
            sorted({*files[crop], *files[outline]}, key=_size)
            for crop, outline in zip(cases["crop"], cases["outline"], strict=True)
        ]
    )
    if options.rows == "crop":
        paths = in_threads(_crop, list(candidates), "Finding crops")
    else:
        paths = [max(files[series], key=_size, default="") for series in cases["image"]]
    found = Found(cases.drop(columns=list(_PATHS)).assign(path=paths), notes=notes)
    if options.rows == "image":
        found.rows = _one_row_an_image(found.rows)
    found.without_missing(found.rows["id"])
    return (
        with_boxes(found, candidates[found.rows.index].map(lambda files: files[::-1]))
        if options.rows == "lesion"
        else found
    )


def _cases(folder: Folder, kind: str, split: str) -> pd.DataFrame:
    name = f"{kind}_case_description_{split}_set"
    columns = ["patient_id", "left or right breast", "image view", "abnormality id", "pathology", *_PATHS.values()]
    columns += ["abnormality type", "assessment", "breast_density" if kind == "mass" else "breast density"]
    table = folder.table(rf"{name}.*\.csv", columns, f"{name}.csv")
    cells = table.cells.rename(columns={"breast density": "breast_density"})
    side, view = spelled(table, "left or right breast", SIDES), cells["image view"]
    return pd.DataFrame(
        {
            "id": cells["patient_id"] + "_" + side + "_" + view + f"_{kind}" + cells["abnormality id"],
            "source": "cbis-ddsm",
            "patient": cells["patient_id"],
            "side": side,
            "view": view,
            "label": spelled(table, "pathology", _LABELS),
            "split": split,
            "abnormality": cells["abnormality type"],
            "density": cells["breast_density"].map(DENSITIES),
            "birads": cells["assessment"],
            # A path is subject/study/series/file, and only the series is the same in every download.
            **{role: cells[column].str.split("/").str[-2] for role, column in _PATHS.items()},
        }
    )


def _files_by_series(folder: Folder, wanted: set[str]) -> dict[str, list[str]]:
    """By the folder's name, else by TCIA's metadata.csv, else by the file's own header."""
    series_at: dict[tuple[str, ...], str] = {}
    for metadata in folder.matching(r"metadata\.csv"):
        table = read_table(metadata, expected=["series uid", "file location"])
        table.require("series uid", "file location")
        places = table.cells["file location"].str.replace("\\", "/").str.rstrip("/").str.split("/")
        series_at |= {tuple(place[-3:]): uid for place, uid in zip(places, table.cells["series uid"], strict=True)}
    files, unplaced = defaultdict(list), []
    for file in (file for file in folder.files if file.suffix.lower() in IMAGE_SUFFIXES):
        named = file.parent.name.removeprefix("MG_")
        if series := named if named in wanted else series_at.get(file.parts[-4:-1]):
            files[series].append(str(file))
        elif file.suffix.lower() == ".dcm":
            unplaced.append(file)
    for header in read_headers(unplaced).itertuples():
        files[header.series].append(header.path)
    if not wanted & set(files):
        raise TableError(f"{folder.root} has CBIS-DDSM's tables, but none of the images that they name.")
    return files


def _one_row_an_image(lesions: pd.DataFrame) -> pd.DataFrame:
    """A film with masses and calcifications is published twice; either copy serves."""
    image = lesions["id"].str.replace(r"_[^_]+$", "", regex=True)
    path = lesions["path"].groupby(image).transform("max")
    mixed = lesions["abnormality"].groupby(image).transform("nunique") > 1
    rows = lesions.assign(id=image, path=path, abnormality=lesions["abnormality"].mask(mixed, "both"))
    return most_severe_first(rows).drop_duplicates("id").sort_index()


def _crop(candidates: list[str]) -> str:
    for candidate in candidates:
        try:
            if not is_mask(ImageFile(Path(candidate)).pixels()):
                return candidate
        except ImageError:
            continue
    return ""


def _size(path: str) -> tuple[int, str]:
    return Path(path).stat().st_size, path
