"""The one path from a file to network input, for training and for use."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mammolab.imaging.box import Box
from mammolab.imaging.breast import faces_right, segment_breast
from mammolab.imaging.fingerprint import fingerprint
from mammolab.imaging.grey import as_bytes, as_float, clahe, look_up, tone_table
from mammolab.imaging.mask_review import doubts
from mammolab.imaging.pectoral import find_pectoral
from mammolab.imaging.read import ImageFile
from mammolab.imaging.resample import fitted, resample, resample_mask, resize
from mammolab.settings.errors import ImageError
from mammolab.settings.preprocessing import Preprocessing

_OVERVIEW_SIDES = (360, 512)
"""The breast is found on a copy whose longer side lies in this range."""
_THUMBNAIL_SIDE = 160
_LARGEST_BOX = 2
"""As a multiple of the image's longer side."""


class Input(NamedTuple):
    path: Path
    box: Box | None = None
    view: str = ""


@dataclass(frozen=True)
class Prepared:
    pixels: np.ndarray
    """uint16 rows × columns."""
    mask: np.ndarray
    """Which of those pixels are breast."""
    thumbnail: np.ndarray
    """uint8: the whole image, for review."""
    thumbnail_mask: np.ndarray
    fingerprint: np.ndarray
    doubts: str
    """Why the mask is implausible, if it is and it was used."""
    flipped: bool
    window: Box
    """What was cut out, in the file's own pixels."""

    def shows_a_whole_breast(self) -> bool:
        return not doubts(self.thumbnail / np.float32(255), self.thumbnail_mask)


class Preparation:
    """One file, decoded once for all its boxes and no finer than they need."""

    def __init__(self, path: Path, settings: Preprocessing) -> None:
        self._file, self._settings = ImageFile(path), settings
        small = self._file.pixels(_halvings(max(self._file.shape) / _OVERVIEW_SIDES[0]))
        if small.min() == small.max():
            raise ImageError("it decodes to one constant value")
        self._small = resize(small, fitted(small.shape, _OVERVIEW_SIDES[1]))
        self._overview = as_float(self._small)
        self._breast = segment_breast(self._overview)
        self._scale = np.divide(self._overview.shape, self._file.shape).tolist()
        if settings.uses_mask and not self._breast.any():
            raise ImageError("no breast was found in it")

    def cut(self, box: Box | None, view: str) -> Prepared:
        settings = self._settings
        removes_muscle = settings.remove_pectoral and view != "CC"
        kept = self._breast & ~find_pectoral(self._overview, self._breast) if removes_muscle else self._breast
        window, is_lesion = self._window(box, kept), settings.region == "lesion"
        surplus = min(window.height / settings.shape[0], window.width / settings.shape[1])
        # A lesion is cut from twice the resolution, so that rounding its box moves it by no visible amount.
        halvings = _halvings(surplus / 2 if is_lesion else surplus)
        image = self._file.pixels(halvings)
        if settings.equalise or settings.bits == 8:
            image = look_up(tone_table(image, bits=settings.bits, equalise=settings.equalise), image)
        pixels = resample(image, window.scaled(*[0.5**halvings] * 2), settings.shape, black_outside=not is_lesion)
        mask = resample_mask(kept, window.scaled(*self._scale), settings.shape, black_outside=not is_lesion)
        if settings.clahe:
            pixels = clahe(pixels, settings.clahe)
        if settings.mask or settings.remove_pectoral:
            pixels = pixels * mask
        flipped = bool(settings.orient) and not faces_right(self._breast)
        facing = slice(None, None, -1 if flipped else 1)
        thumbnail = as_bytes(resize(self._small, fitted(self._small.shape, _THUMBNAIL_SIDE)))
        return Prepared(
            pixels=np.ascontiguousarray(pixels[:, facing]),
            mask=np.ascontiguousarray(mask[:, facing]),
            thumbnail=thumbnail,
            thumbnail_mask=resample_mask(kept, Box(0, 0, *kept.shape[::-1]), thumbnail.shape, black_outside=False),
            fingerprint=fingerprint(self._overview, self._breast),
            doubts="; ".join(doubts(self._overview, self._breast)) if settings.uses_mask else "",
            flipped=flipped,
            window=window,
        )

    def _window(self, box: Box | None, breast: np.ndarray) -> Box:
        settings, (rows, columns) = self._settings, self._file.shape
        if box and not box.touches(self._file.shape):
            raise ImageError(f"the box lies outside the image of {columns}×{rows} px")
        if box and max(box.width, box.height) > _LARGEST_BOX * max(rows, columns):
            raise ImageError(f"the box is far larger than the image of {columns}×{rows} px")
        if settings.region == "breast":
            window = Box.around(breast).scaled(1 / self._scale[0], 1 / self._scale[1])
        elif settings.region == "lesion" and box:
            window = box.with_margin(settings.margin)
        else:
            window = Box(0, 0, columns, rows)
        return window if settings.stretch else window.widened_to(settings.shape)


def _halvings(surplus: float) -> int:
    return max(0, math.floor(math.log2(surplus)))
