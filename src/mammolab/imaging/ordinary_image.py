"""A PNG, JPEG, TIFF or PGM file as an image."""

from pathlib import Path

import numpy as np
from PIL import Image

from mammolab.imaging.grey import WHITE
from mammolab.imaging.limits import check_size
from mammolab.imaging.resample import halved
from mammolab.settings.errors import ImageError

_FORMATS = ["PNG", "JPEG", "TIFF", "PPM"]
_TIFF_PHOTOMETRIC, _WHITE_IS_ZERO = 262, 0


class OrdinaryImage:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._decoded: np.ndarray | None = None
        with Image.open(path, formats=_FORMATS) as image:
            self.shape = image.height, image.width
        check_size(*self.shape)

    def pixels(self, halvings: int) -> np.ndarray:
        if self._decoded is None:
            self._decoded = self._decode()
        return halved(self._decoded, halvings)

    def _decode(self) -> np.ndarray:
        with Image.open(self._path, formats=_FORMATS) as image:
            if image.format == "TIFF" and getattr(image, "n_frames", 1) > 1:
                raise ImageError("it has several pages, and not one")
            if not image.mode.startswith(("I", "F")):
                return np.multiply(np.asarray(image.convert("L")), np.uint16(WHITE // 255))
            pixels = np.asarray(image)
            if image.mode == "F" or (image.mode == "I" and not 0 <= pixels.min() <= pixels.max() <= WHITE):
                raise ImageError("its pixels are not 8- or 16-bit grey values")
            inverse = getattr(image, "tag_v2", {}).get(_TIFF_PHOTOMETRIC) == _WHITE_IS_ZERO
        return (WHITE - pixels if inverse else pixels).astype(np.uint16)
