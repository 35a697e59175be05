"""Telling the breast from the air, labels and film borders around it."""

import cv2
import numpy as np

from mammolab.imaging.air import above_air
from mammolab.imaging.film_border import find_film_border
from mammolab.imaging.masks import distance_to, largest_region, reduced, rescaled

WORKING_SIZE = 512
ROUNDING = 1e-6
"""Averaging leaves errors below this in a constant area."""

# Brightness above air, as shares of the breast's median.
SKIN_IN_CLEAN_AIR = 0.02
SKIN_IN_GLOW = 0.12
SURE_TISSUE = 0.2

GLOW_MARGIN = 8
"""Skin is this many times as bright as the air beside the breast."""

NECK = 0.025
"""Anything narrower than twice this share of the image's long side is no breast."""


def segment_breast(image: np.ndarray) -> np.ndarray:
    """The boolean mask of breast, muscle included, against air, for rows × columns with tissue bright.

    An image without air, such as a lesion crop, is all breast. A constant image has none.
    """
    small = np.nan_to_num(reduced(image, WORKING_SIZE), nan=0, posinf=1, neginf=0)
    mask = np.zeros(small.shape, bool)
    # Padding is darker than a film's air, and would be taken for it.
    left, top, width, height = cv2.boundingRect((small > small.min() + ROUNDING).view(np.uint8))
    if width:
        exposed = np.s_[top : top + height, left : left + width]
        signal = above_air(small[exposed])
        mask[exposed] = True if signal is None else _breast(signal)
    return rescaled(mask, image.shape)


def faces_right(mask: np.ndarray) -> bool:
    """Whether the chest wall is on the left: a breast is tallest there, and tapers to the nipple."""
    heights = np.count_nonzero(mask, axis=0)
    occupied = np.flatnonzero(heights)
    return not occupied.size or bool(np.average(occupied, weights=heights[occupied]) <= occupied.mean())


def _breast(signal: np.ndarray) -> np.ndarray:
    signal[find_film_border(signal)] = 0
    coarse = reduced(signal, (max(signal.shape) + 1) // 2)
    neck = NECK * max(coarse.shape)
    # The first guess is generous, so that dark fat beside dense gland counts towards the median.
    tissue, faintest = 0.0, 0.03 * float(np.quantile(coarse[::2, ::2], 0.99))
    for _ in range(2):
        body = _body(coarse > max(faintest, SURE_TISSUE * tissue), neck)
        if not body.any():
            return np.zeros(signal.shape, bool)
        tissue = float(np.median(coarse[body][::4]))
    skin = _skin_level(coarse, body, tissue, neck)
    lit = coarse > skin
    chest_wall = np.s_[:, : round(2 * neck) + 1] if faces_right(body) else np.s_[:, -round(2 * neck) - 1 :]
    sharp = _has_sharp_skin(coarse, lit, body, neck)
    body = _body(lit if sharp else lit & ~_labels(coarse, tissue, chest_wall), neck)
    # Reaching past the body brings back the nipple and the corners.
    reach = distance_to(body) < neck / 2
    if sharp:
        # A strip along the chest wall is stray light on a film, but the abdomen on a digital image.
        reach[chest_wall] = True
    reach = rescaled(reach, signal.shape)
    if sharp and _has_blank_air(signal, reach, skin):
        skin = ROUNDING
    mask = (_covered(signal, skin) & reach) | rescaled(_depth(body) > 2, signal.shape)
    return largest_region(cv2.medianBlur(mask.view(np.uint8), 5))


def _covered(signal: np.ndarray, skin: float) -> np.ndarray:
    """The pixels above the skin's level, less those on the outline that are mostly air."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return (signal > skin) & ((cv2.erode(signal, cross) > skin) | (3 * signal > cv2.dilate(signal, cross)))


def _depth(mask: np.ndarray) -> np.ndarray:
    """The distance to the outside of the mask or of the image."""
    return distance_to(np.pad(~mask, 1, constant_values=True))[1:-1, 1:-1]


def _body(mask: np.ndarray, neck: float) -> np.ndarray:
    """The largest region, less the strips and spurs that a disc of radius `neck` cannot enter."""
    return distance_to(largest_region(_depth(mask) > neck)) <= neck


def _skin_level(signal: np.ndarray, body: np.ndarray, tissue: float, neck: float) -> float:
    """Low where the air beside the breast is clean; higher where scatter or noise lights it up."""
    distance = distance_to(body)
    beside = signal[(distance > neck) & (distance < 2 * neck)]
    glow = float(np.quantile(beside, 0.7)) if beside.size else 0
    return float(np.clip(GLOW_MARGIN * glow, SKIN_IN_CLEAN_AIR * tissue, SKIN_IN_GLOW * tissue))


def _has_sharp_skin(signal: np.ndarray, lit: np.ndarray, body: np.ndarray, neck: float) -> bool:
    """Whether brightness steps up from the air, as on a digital image, and does not fade in, as on a film."""
    # A film's edges are sharp too.
    margin = round(2 * neck) + 1
    middle = np.s_[margin:-margin, margin:-margin]
    values, near = signal[middle], distance_to(body)[middle] < neck
    depth = (distance_to(~lit) - distance_to(lit))[middle]
    layers = [values[near & (np.abs(depth - layer) < 0.5)] for layer in (-1, 2, 5)]
    if not all(layer.size for layer in layers):
        return False
    air, skin, beneath = (float(np.median(layer)) for layer in layers)
    return skin - air > 0.6 * (beneath - air)


def _has_blank_air(signal: np.ndarray, reach: np.ndarray, skin: float) -> bool:
    """Whether the detector's software has wiped the air, leaving no specks of noise or compression by the skin."""
    regions, _ = cv2.connectedComponents(((signal > ROUNDING) & reach).view(np.uint8), connectivity=4)
    rim = signal[reach & (signal <= skin)]
    return regions < 5 and bool(np.sum(rim > ROUNDING) < rim.size / 2)


def _labels(signal: np.ndarray, tissue: float, chest_wall: tuple[slice, slice]) -> np.ndarray:
    """What lies nearer to a bright island than to the breast, which parts a label from the faint skin it touches."""
    sure = signal > SURE_TISSUE * tissue
    # Dark fat can part the muscle from the gland, but both reach the chest wall.
    sure[chest_wall] = True
    breast = largest_region(sure)
    return distance_to((signal > tissue) & ~breast) < distance_to(breast)
