"""A file as pixels, at full or reduced resolution."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np

from mammolab.imaging.grey import as_float
from mammolab.settings.errors import ImageError

_ORDINARY_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"P2", b"P5")
_STARTS_WITHOUT_PREAMBLE = (b"\x02\0\0\0", b"\x08\0")


def read_image(path: str | Path) -> np.ndarray:
    """A DICOM, PNG, JPEG, TIFF or PGM file as float32 rows × columns in 0–1, tissue bright, unflipped."""
    try:
        return as_float(ImageFile(Path(path)).pixels())
    except ImageError as error:
        raise ImageError(f"{path}: {error}.") from None


def kind_of(path: Path) -> Literal["dicom", "ordinary"] | None:
    """By the first bytes, since names say little."""
    with path.open("rb") as file:
        start = file.read(132)
    if start[128:] == b"DICM" or start.startswith(_STARTS_WITHOUT_PREAMBLE):
        return "dicom"
    return "ordinary" if start.startswith(_ORDINARY_STARTS) else None


@contextmanager
def decoding() -> Iterator[None]:
    """A damaged file can make a decoder raise anything; all of it becomes an ImageError."""
    try:
        yield
    except (ImageError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None)
        raise ImageError(cause.lower() if cause else f"it cannot be decoded ({error})") from error


class ImageFile:
    def __init__(self, path: Path) -> None:
        with decoding():
            kind = kind_of(path)
            if kind is None:
                raise ImageError("it is not a DICOM, PNG, JPEG, TIFF or PGM file")
            # Imported by kind, since pydicom takes longer to load than a small image does.
            if kind == "dicom":
                from mammolab.imaging.dicom_image import DicomImage as Decoder
            else:
                from mammolab.imaging.ordinary_image import OrdinaryImage as Decoder  # type: ignore[assignment]
            self._decoder = Decoder(path)
        self.shape: tuple[int, int] = self._decoder.shape
        self._decoded: dict[int, np.ndarray] = {}

    def pixels(self, halvings: int = 0) -> np.ndarray:
        """uint16 grey, at the full size divided by 2 ** halvings."""
        if halvings not in self._decoded:
            with decoding():
                self._decoded[halvings] = self._decoder.pixels(halvings)
        return self._decoded[halvings]
