"""Cutting a box out of an image, at a wanted size."""

import cv2
import numpy as np

from mammolab.imaging.box import Box


def resample(image: np.ndarray, box: Box, shape: tuple[int, int], *, black_outside: bool) -> np.ndarray:
    """The box, as rows × columns of `shape`. What lies outside the image is black, or padded from its edge."""
    rows, columns = image.shape
    left, top = min(round(box.x), columns - 1), min(round(box.y), rows - 1)
    right, bottom = max(left + round(box.width), left + 1, 1), max(top + round(box.height), top + 1, 1)
    crop = image[max(top, 0) : bottom, max(left, 0) : right]
    beyond = [max(overhang, 0) for overhang in (-top, bottom - rows, -left, right - columns)]
    if any(beyond):
        crop = cv2.copyMakeBorder(crop, *beyond, cv2.BORDER_CONSTANT if black_outside else cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    return resize(crop, shape)


def resample_mask(mask: np.ndarray, box: Box, shape: tuple[int, int], *, black_outside: bool) -> np.ndarray:
    """As `resample`, but to a fraction of a pixel, since masks are found on a small copy of the image."""
    to_mask = box.pixel_map(shape)
    across, down = to_mask.diagonal()
    flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    warped = cv2.warpAffine(mask * np.uint8(255), to_mask, shape[::-1], flags=flags, borderMode=border) > 127
    if black_outside:
        y, x = box.y + (np.arange(shape[0]) + 0.5) * down, box.x + (np.arange(shape[1]) + 0.5) * across
        warped[(y < 0) | (y > mask.shape[0])] = False
        warped[:, (x < 0) | (x > mask.shape[1])] = False
    return warped


def resize(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Averages along an axis that shrinks, so that fine texture does not alias, and interpolates otherwise."""
    shrunk = min(shape[0], image.shape[0]), min(shape[1], image.shape[1])
    if shrunk != image.shape:
        image = cv2.resize(image, shrunk[::-1], interpolation=cv2.INTER_AREA)
    return image if shrunk == shape else cv2.resize(image, shape[::-1], interpolation=cv2.INTER_CUBIC)


def halved(image: np.ndarray, times: int) -> np.ndarray:
    """By averaging; an odd last row or column is dropped."""
    for _ in range(times):
        rows, columns = (max(side // 2, 1) for side in image.shape)
        image = cv2.resize(image[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
    return image


def fitted(shape: tuple[int, ...], longest: int) -> tuple[int, int]:
    """`shape` in its own proportions, with no side above `longest`."""
    scale = min(1, longest / max(shape))
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)
