"""Small operations on boolean masks."""

import cv2
import numpy as np

from mammolab.imaging.resample import fitted, resize


def reduced(image: np.ndarray, long_side: int) -> np.ndarray:
    """An image or a mask as float32, averaged down until no side exceeds `long_side`."""
    return resize(np.ascontiguousarray(image, np.float32), fitted(image.shape, long_side))


def rescaled(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The mask at another size, without stair steps."""
    if mask.shape == shape:
        return mask
    soft = cv2.GaussianBlur(mask.astype(np.uint8) * np.uint8(255), (3, 3), 0)
    return cv2.resize(soft, shape[::-1], interpolation=cv2.INTER_LINEAR) > 127


def distance_to(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)


def largest_region(mask: np.ndarray) -> np.ndarray:
    """With its holes filled."""
    outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    region = np.zeros(mask.shape, np.uint8)
    if outlines:
        cv2.drawContours(region, [max(outlines, key=cv2.contourArea)], 0, 1, cv2.FILLED)
    return region.view(bool)
