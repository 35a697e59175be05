"""Reasons to have a person look at a breast mask."""

import cv2
import numpy as np

from mammolab.imaging.masks import distance_to

SAMPLES = 128
"""Samples along the long side."""


def doubts(image: np.ndarray, breast_mask: np.ndarray) -> list[str]:
    """Why the mask is implausible for a whole mammogram. Empty for a good one."""
    stride = max(max(image.shape) // SAMPLES, 1)
    pixels, mask = image[::stride, ::stride], breast_mask[::stride, ::stride].astype(bool)
    if not mask.any():
        return ["no breast was found"]
    if not 0.04 <= mask.mean() <= 0.95:
        return [f"the mask covers {mask.mean():.0%} of the image"]
    return _shape_doubts(mask) + _brightness_doubts(pixels, mask)


def _shape_doubts(mask: np.ndarray) -> list[str]:
    outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(outline) for outline in outlines]
    reasons = []
    if max(areas) < 0.9 * sum(areas):
        reasons.append("the mask is in several pieces")
    if max(areas) < 0.65 * cv2.contourArea(cv2.convexHull(outlines[int(np.argmax(areas))])):
        reasons.append("the mask is not shaped like a breast")
    return reasons


def _brightness_doubts(pixels: np.ndarray, mask: np.ndarray) -> list[str]:
    inside = pixels[mask]
    air, tissue = float(np.quantile(pixels[~mask], 0.25)), float(np.quantile(inside, 0.75))
    if tissue <= air:
        return ["the mask is no brighter than its surroundings"]
    reasons = []
    empty = np.mean(inside < air + 0.01 * (tissue - air))
    if empty > 0.15:
        reasons.append(f"{empty:.0%} of the mask is as dark as air")
    # White film borders rightly touch the mask, so the image's margin is left out.
    margin = max(min(mask.shape) // 10, 1)
    middle = np.s_[margin:-margin, margin:-margin]
    distance = distance_to(mask)[middle]
    beside = pixels[middle][(distance > 1.5) & (distance < 3.5)]
    if beside.size and np.mean(beside > air + 0.4 * (tissue - air)) > 0.25:
        reasons.append("the mask's outline runs through tissue")
    return reasons
