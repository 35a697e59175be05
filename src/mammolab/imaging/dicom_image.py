"""A DICOM file as an image."""

from pathlib import Path

import numpy as np

from mammolab.imaging.codecs import decode, decode_reduced, is_multiresolution
from mammolab.imaging.dicom_file import first, is_raw, read_dataset, text
from mammolab.imaging.display import display_table, is_gradual
from mammolab.imaging.grey import look_up
from mammolab.imaging.limits import check_size
from mammolab.settings.errors import ImageError


class DicomImage:
    def __init__(self, path: Path) -> None:
        self._dataset = dataset = read_dataset(path)
        if not (dataset.get("Rows") and dataset.get("Columns")):
            raise ImageError("it holds no image; it may be a report, or cut short")
        self.shape = int(dataset.Rows), int(dataset.Columns)
        check_size(*self.shape)
        if "PixelData" not in dataset:
            raise ImageError("it has no pixel data; the file may be cut short")
        if int(first(dataset, "NumberOfFrames") or 1) > 1:
            raise ImageError(f"it has {dataset.NumberOfFrames} frames, as tomosynthesis does, and not one")
        if dataset.BitsAllocated not in (8, 16) or text(dataset, "PhotometricInterpretation") == "PALETTE COLOR":
            raise ImageError("its pixels are not 8- or 16-bit grey values")

    def full(self) -> np.ndarray:
        stored = decode(self._dataset)
        return look_up(display_table(self._dataset, stored if is_raw(self._dataset) else None), stored)

    def reduced(self, halvings: int) -> np.ndarray | None:
        if not is_multiresolution(self._dataset):
            return None
        table = display_table(self._dataset)
        stored = decode_reduced(self._dataset, halvings) if is_gradual(self._dataset, table) else None
        return None if stored is None else look_up(table, stored)
