"""A DICOM file as an image."""

from pathlib import Path

import numpy as np

from mammolab.imaging.codecs import decode, decode_reduced, is_multiresolution
from mammolab.imaging.dicom_file import first, is_raw, read_dataset, text
from mammolab.imaging.display import display_table, is_gradual
from mammolab.imaging.grey import look_up
from mammolab.imaging.limits import check_size
from mammolab.imaging.resample import halved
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
        self._pyramid: list[np.ndarray] = []
        self._table: np.ndarray | None = None

    def pixels(self, halvings: int) -> np.ndarray:
        """Where it makes no visible difference, the image is reduced first and looked up after."""
        dataset = self._dataset
        if self._table is None:
            self._table = display_table(dataset, self._stored() if is_raw(dataset) else None)
        if halvings and is_gradual(dataset, self._table):
            if is_multiresolution(dataset) and (reduced := decode_reduced(dataset, halvings)) is not None:
                return look_up(self._table, reduced)
            # Averaging needs plain numbers, with no sign and nothing in the unused bits.
            if not first(dataset, "PixelRepresentation") and self._stored()[::8].max() < 1 << (
                dataset.get("BitsStored") or 16
            ):
                return look_up(self._table, self._stored(halvings))
        return halved(look_up(self._table, self._stored()), halvings)

    def _stored(self, halvings: int = 0) -> np.ndarray:
        # No cached_property: before Python 3.12 it would let only one thread decode at a time.
        while len(self._pyramid) <= halvings:
            self._pyramid.append(halved(self._pyramid[-1], 1) if self._pyramid else decode(self._dataset))
        return self._pyramid[halvings]
