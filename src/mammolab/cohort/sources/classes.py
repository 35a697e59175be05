"""A folder with one subfolder a class, perhaps within train, validation and test."""

import re
from pathlib import Path

from mammolab.cohort.outcome_table import as_labels
from mammolab.cohort.scan import scan, with_files_as_patients
from mammolab.cohort.sources.folder import IMAGE_SUFFIXES, Folder
from mammolab.cohort.sources.found import Found, Options
from mammolab.cohort.vocabulary import SPLITS

NAME = "one subfolder a class"
_CLASS_WORD = re.compile(r"benign|malignant|cancer|normal|negative|positive|recall|healthy")
_MOST_CLASSES = 10


def recognises(folder: Folder) -> bool:
    """A hospital's export has subfolders too, one a patient, so for DICOM the names must read as classes."""
    names = {_place(file, folder.root)[1] for file in folder.files} - {""}
    if folder.labels or not 2 <= len(names) <= _MOST_CLASSES:
        return False
    ordinary = any(file.suffix.lower() in IMAGE_SUFFIXES[2:] for file in folder.files)
    wordy = names == {"0", "1"} or not any(re.search(r"\d", name) for name in names)
    return any(map(_CLASS_WORD.search, names)) or (ordinary and wordy)


def read(folder: Folder, options: Options) -> Found:
    options.allow_rows(NAME)
    found = with_files_as_patients(scan(folder.files), folder.root)
    places = found.rows["path"].map(lambda path: _place(Path(path), folder.root))
    found.rows = found.rows.assign(label=as_labels(places.str[1], options.mapping, "The subfolders"))
    if (places.str[0] != "").any():
        found.rows["split"] = places.str[0]
    return found.leave_out(found.rows["label"] == "", "it is in no class's subfolder")


def _place(file: Path, root: Path) -> tuple[str, str]:
    """Its split and class, where it has them."""
    folders = [part.lower() for part in file.parts[len(root.parts) : -1]]
    split = SPLITS[folders.pop(0)] if folders and folders[0] in SPLITS else ""
    return split, folders[0] if folders else ""
