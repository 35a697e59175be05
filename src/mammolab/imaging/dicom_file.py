"""Opening a DICOM file, and reading its tags."""

from pathlib import Path
from typing import Any

import pydicom
from pydicom import Dataset
from pydicom.multival import MultiValue

_FOR_PROCESSING = "1.2.840.10008.5.1.4.1.1.1.2.1"
_READ_LATER = "64 MB"
"""Larger pixel data wait until the header has been checked."""


def read_dataset(path: Path, *, tags: list[str] | None = None) -> Dataset:
    """With `tags`, only those are read, and no pixels."""
    dataset = pydicom.dcmread(path, _READ_LATER, force=True, stop_before_pixels=bool(tags), specific_tags=tags)  # type: ignore[arg-type]
    if "TransferSyntaxUID" not in dataset.file_meta:  # an old file without a preamble
        implicit = dataset.original_encoding[0]
        uids = pydicom.uid.ImplicitVRLittleEndian, pydicom.uid.ExplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = uids[0] if implicit else uids[1]
    return dataset


def first(dataset: Dataset, keyword: str) -> Any:
    """A tag's first value, or None if the tag is absent or empty."""
    value = dataset.get(keyword)
    if isinstance(value, MultiValue | pydicom.Sequence | list):
        value = value[0] if len(value) else None
    return None if isinstance(value, str | bytes) and not value.strip() else value


def text(dataset: Dataset, keyword: str) -> str:
    value = first(dataset, keyword)
    return "" if value is None else str(value).strip()


def is_raw(dataset: Dataset) -> bool:
    intent = text(dataset, "PresentationIntentType").upper()
    return intent == "FOR PROCESSING" or (not intent and text(dataset, "SOPClassUID") == _FOR_PROCESSING)
