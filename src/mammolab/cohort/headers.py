"""What a file's header says about it, and whether it is a screening view."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from pydicom import Dataset

from mammolab.cohort.vocabulary import OTHER_VIEWS, SCREENING_VIEWS, SIDES, VIEWS
from mammolab.files.parallel import in_processes
from mammolab.files.tables import squashed
from mammolab.imaging.dicom_file import first, is_raw, read_dataset, text
from mammolab.imaging.limits import check_size
from mammolab.imaging.read import ImageFile, decoding, kind_of
from mammolab.settings.errors import ImageError

_PLAIN_TAGS = {
    "patient": "PatientID",
    "accession": "AccessionNumber",
    "study": "StudyInstanceUID",
    "series": "SeriesInstanceUID",
    "instance": "SOPInstanceUID",
    "date": "StudyDate",
    "vendor": "Manufacturer",
}
_TAGS = [
    *_PLAIN_TAGS.values(),
    *("SOPClassUID", "Modality", "ImageType", "PresentationIntentType", "Rows", "Columns", "NumberOfFrames"),
    *("ImageLaterality", "Laterality", "ViewPosition", "ViewCodeSequence", "SeriesDescription", "ProtocolName"),
    *("PaddleDescription", "EstimatedRadiographicMagnificationFactor", "QualityControlImage", "PatientAge"),
    *("BodyPartExamined", "SpecificCharacterSet"),
]
COLUMNS = ["path", *_PLAIN_TAGS, "side", "view", "age", "raw", "bytes", "reason", "detail"]

_PROJECTION_MODALITIES = ("", "MG", "RG", "CR", "DX", "OT", "SC")
_TOMOSYNTHESIS_CLASSES = tuple(f"1.2.840.10008.5.1.4.1.1.13.1.{number}" for number in (3, 4, 5))
_MAGNIFIED = 1.3
# DICOM's context groups 4014 and 4015, as SNOMED CT and as the older SNOMED RT.
_CODES = {
    code: meaning
    for meaning, codes in {
        "CC": ("399162004", "R-10242"),
        "MLO": ("399368009", "R-10226"),
        "ML": ("399260004", "R-10224"),
        "LM": ("399352003", "R-10228"),
        "LMO": ("399099002", "R-10230"),
        "XCCL": ("399192008", "R-1024A"),
        "XCCM": ("399101009", "R-1024B"),
        "FB": ("399196006", "R-10244"),
        "SIO": ("399188001", "R-102D0"),
        "ISO": ("441555000", "R-40AAA"),
        "specimen": ("127457009", "G-8310"),
        "spot": ("399055006", "R-102D7"),
        "magnification": ("399163009", "R-102D6"),
        "implant displaced": ("399209000", "R-102D5"),
    }.items()
    for code in codes
}
_SPECIAL_VIEWS = {
    "specimen": re.compile(r"specimen"),
    "spot view": re.compile(r"\bspot|\b[lr]? ?s(cc|mlo?|lm)\b"),
    "magnification view": re.compile(r"\bmag(\b|nif)|\b[lr]? ?m(cc|mlo?|lm)\b"),
    "implant-displaced view": re.compile(r"implant.?displ|eklund|(cc|mlo?|lm) ?id\b"),
}
_OTHER_VIEW = re.compile(rf"\b[lr] ?({'|'.join(OTHER_VIEWS).lower()})\b")
_SIDE_AND_VIEW = re.compile(r"(?<![a-z])(?:(left|right|l|r)[ _.-]*(cc|mlo)|(cc|mlo)[ _.-]+(left|right|l|r))(?![a-z])")


def read_headers(files: Sequence[Path]) -> pd.DataFrame:
    """One row a file, with a `reason` if it is of no use. No pixels are read."""
    with warnings.catch_warnings(action="ignore"):  # pydicom's remarks on values that break the standard
        records = in_processes(_header, files, "Reading headers")
    return pd.DataFrame([dict.fromkeys(COLUMNS, "") | record for record in records], columns=COLUMNS, dtype=str)


def _header(path: Path) -> dict[str, str]:
    try:
        with decoding():
            kind = kind_of(path)
            if kind == "dicom":
                record = _dicom_header(read_dataset(path, tags=_TAGS), path)
            elif kind == "ordinary":
                ImageFile(path)
                record = _named_side_and_view(path.stem)
            else:
                record = {"reason": "not an image"}
    except ImageError as error:
        record = {"reason": "unreadable", "detail": str(error)}
    return record | {"path": str(path)}


def _dicom_header(dataset: Dataset, path: Path) -> dict[str, str]:
    record = {name: text(dataset, keyword) for name, keyword in _PLAIN_TAGS.items()}
    named = _named_side_and_view(
        " ".join([text(dataset, "ViewPosition"), text(dataset, "SeriesDescription"), path.stem, record["patient"]])
    )
    side = text(dataset, "ImageLaterality") or text(dataset, "Laterality")
    coded = _coded_view(dataset)
    views = [VIEWS.get(squashed(word), "") for word in (text(dataset, "ViewPosition"), *coded[:2])]
    years = re.fullmatch(r"0*(\d+)Y", text(dataset, "PatientAge"))
    record |= {
        "side": SIDES.get(side.lower(), named["side"]),
        "view": next(filter(None, views), named["view"]),
        "age": years[1] if years else "",
        "raw": "yes" if is_raw(dataset) else "",
        "bytes": str(path.stat().st_size),
    }
    return record | {"reason": _why_not_a_screening_view(dataset, path, coded, record["view"])}


def _coded_view(dataset: Dataset) -> list[str]:
    """The view and then its modifiers, each by its code and by the words beside the code."""
    view = first(dataset, "ViewCodeSequence")
    items = [] if view is None else [view, *(view.get("ViewModifierCodeSequence") or ())]
    return [word for item in items for word in (_CODES.get(text(item, "CodeValue"), ""), text(item, "CodeMeaning"))]


def _named_side_and_view(name: str) -> dict[str, str]:
    match = _SIDE_AND_VIEW.search(name.lower())
    if not match:
        return {"side": "", "view": ""}
    return {"side": SIDES[match[1] or match[4]], "view": (match[2] or match[3]).upper()}


def _why_not_a_screening_view(dataset: Dataset, path: Path, coded: list[str], view: str) -> str:
    modality, image_type = text(dataset, "Modality").upper(), str(dataset.get("ImageType") or "").upper()
    sop_class = text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID")
    if path.name.upper() == "DICOMDIR" or sop_class == "1.2.840.10008.1.3.10":
        return "a DICOMDIR index"
    if not first(dataset, "Rows"):
        if modality not in _PROJECTION_MODALITIES or ".1.1.88." in sop_class:
            return "a report or other document"
        raise ImageError("its header gives no image size; the file may be cut short")
    check_size(dataset.Rows, first(dataset, "Columns") or 0)
    frames = int(first(dataset, "NumberOfFrames") or 1)
    if sop_class in _TOMOSYNTHESIS_CLASSES or frames > 1 or re.search("TOMO|GENERATED_2D", image_type):
        return "tomosynthesis, or synthesised from it"
    if modality not in _PROJECTION_MODALITIES:
        return "another modality"
    if modality != "MG" and not re.search("^$|BREAST|MAMM", text(dataset, "BodyPartExamined").upper()):
        return "another part of the body"
    if text(dataset, "QualityControlImage").upper() == "YES":
        return "a quality-control image"
    described = ("ViewPosition", "SeriesDescription", "ProtocolName", "PaddleDescription", "BodyPartExamined")
    words = " / ".join([*coded, *(text(dataset, keyword) for keyword in described)]).lower().replace("_", " ")
    if special := next((name for name, pattern in _SPECIAL_VIEWS.items() if pattern.search(words)), None):
        return special
    if float(first(dataset, "EstimatedRadiographicMagnificationFactor") or 1) > _MAGNIFIED:
        return "magnification view"
    # Extra views are taken of women who were recalled, so their mere presence gives the label away.
    stated = view or text(dataset, "ViewPosition") or _OTHER_VIEW.search(words)
    return f"not a {' or '.join(SCREENING_VIEWS)} view" if stated and view not in SCREENING_VIEWS else ""
