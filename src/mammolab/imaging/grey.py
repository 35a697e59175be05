"""Steps on grey values. Between decoding and the network, pixels are uint16 from 0 to WHITE."""

import cv2
import numpy as np

WHITE = 65535
_TO_8_BITS = 257


def look_up(table: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return cv2.LUT(pixels, table[:256] if pixels.dtype == np.uint8 else table)


def as_float(pixels: np.ndarray) -> np.ndarray:
    return np.divide(pixels, np.float32(WHITE), dtype=np.float32)


def as_bytes(pixels: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(pixels, alpha=1 / _TO_8_BITS)


def tone_table(image: np.ndarray, *, bits: int, equalise: bool) -> np.ndarray:
    """A look-up table that rounds to `bits` and then, if asked, flattens the histogram of `image`.

    As in OpenCV's `equalizeHist`, the darkest value stays black and takes no part, so neither does padding.
    """
    step = _TO_8_BITS if bits == 8 else 1
    # Equalising ignores scale, so 12-bit values in a 16-bit file are rounded to their own top 8 bits.
    unused = 16 - int(image.max()).bit_length() if equalise and bits == 8 else 0
    levels = np.rint((np.arange(WHITE + 1) << unused).clip(max=WHITE) / step).astype(int)
    if equalise:
        counts = np.bincount(levels, cv2.calcHist([image], [0], None, [WHITE + 1], [0, WHITE + 1]).ravel())
        counts[np.flatnonzero(counts)[0]] = 0
        levels = np.rint(np.cumsum(counts) / max(counts.sum(), 1) * (WHITE // step))[levels]
    return (levels * step).astype(np.uint16)


def clahe(image: np.ndarray, clip_limit: float) -> np.ndarray:
    """OpenCV's CLAHE on 8×8 tiles, applied as a curve, so that 16-bit values keep their precision.

    Its own 16-bit form has 65,536 bins, far more than a tile has pixels, which makes the limit meaningless.
    """
    coarse = as_bytes(image)
    equalised = cv2.createCLAHE(clip_limit, (8, 8)).apply(coarse).astype(np.int32)
    return (image + (equalised - coarse) * _TO_8_BITS).clip(0, WHITE).astype(np.uint16)
