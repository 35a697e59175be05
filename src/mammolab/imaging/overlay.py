"""A heat map on an image."""

import cv2
import numpy as np

from mammolab.imaging.box import Box

_HOT, _MOST_OPAQUE = np.array([1, 0.35, 0], np.float32), 0.55


def tinted(image: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """RGB in 0–1, from two arrays of one shape in 0–1."""
    opacity = _MOST_OPAQUE * heat[..., None]
    return image[..., None] * (1 - opacity) + _HOT * opacity


def placed(heat: np.ndarray, window: Box, shape: tuple[int, ...]) -> np.ndarray:
    """A map of `window`, on an image of `shape`."""
    return cv2.warpAffine(np.ascontiguousarray(heat), window.pixel_map(heat.shape), shape[::-1], flags=cv2.INTER_LINEAR)
