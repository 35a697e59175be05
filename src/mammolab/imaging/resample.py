"""Cutting a box out of an image, at a wanted size."""

import cv2
import numpy as np

from mammolab.imaging.box import Box


def resample(image: np.ndarray, box: Box, shape: tuple[int, int]) -> np.ndarray:
    """The box, as rows × columns of `shape`. What lies outside the image is padded from its edge."""
    left, top = round(box.x), round(box.y)
    right, bottom = left + max(round(box.width), 1), top + max(round(box.height), 1)
    rows, columns = image.shape
    if left >= 0 and top >= 0 and right <= columns and bottom <= rows:
        crop = image[top:bottom, left:right]
    else:
        crop = image.take(range(top, bottom), axis=0, mode="clip").take(range(left, right), axis=1, mode="clip")
    return resize(crop, shape)


def resize(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Averages along an axis that shrinks, so that fine texture does not alias, and interpolates otherwise."""
    shrunk = min(shape[0], image.shape[0]), min(shape[1], image.shape[1])
    if shrunk != image.shape:
        image = cv2.resize(image, shrunk[::-1], interpolation=cv2.INTER_AREA)
    return image if shrunk == shape else cv2.resize(image, shape[::-1], interpolation=cv2.INTER_CUBIC)
