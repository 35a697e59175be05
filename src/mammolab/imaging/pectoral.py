"""Finding the pectoral muscle: the bright wedge in the upper corner of an oblique view."""

import cv2
import numpy as np

from mammolab.imaging.breast import faces_right
from mammolab.imaging.masks import distance_to, reduced

WORKING_SIZE = 256

# Lengths are in pixels at the working size.
SKIN_DEPTH = 6
NARROWEST = 12
SHORTEST = 25
LEEWAY = 14
"""How far the muscle's edge may bend away from a straight line."""

ANGLES = np.radians(np.arange(6, 56, 2))
"""Of the edge, from the chest wall."""
BEND_COST = 0.3
LEAST_EVIDENCE = 0.4


def find_pectoral(image: np.ndarray, breast_mask: np.ndarray) -> np.ndarray:
    """The boolean mask of the muscle, which is all false where there is none to be found."""
    muscle = np.zeros(image.shape, bool)
    left, top, width, height = cv2.boundingRect(breast_mask.astype(np.uint8))
    if min(width, height) < SHORTEST:
        return muscle
    box = np.s_[top : top + height, left : left + width]
    facing = np.s_[:, :: 1 if faces_right(breast_mask) else -1]
    pixels, breast = reduced(image[box][facing], WORKING_SIZE), reduced(breast_mask[box][facing], WORKING_SIZE) > 0.5
    edge = _edge(pixels, breast)
    if edge is not None:
        rows = (np.arange(height) + 0.5) * len(pixels) / height - 0.5
        widths = (np.interp(rows, np.arange(len(edge)), edge, right=-1) + 0.5) * width / pixels.shape[1]
        muscle[box][facing] = np.arange(width) + 0.5 < widths[:, None]
    return muscle & breast_mask


def _edge(pixels: np.ndarray, breast: np.ndarray) -> np.ndarray | None:
    """The column of the muscle's edge in each row from the top, for a breast that faces right."""
    top_width = int(np.count_nonzero(breast[: 2 * SKIN_DEPTH], axis=1).max())
    if top_width <= NARROWEST:
        return None
    across, down = _falls(pixels, breast)
    line = _best_line(across, down, top_width)
    if line is None:
        return None
    start, angle = line
    rows = np.arange(len(pixels), dtype=np.float32)
    straight = (start - np.tan(angle) * rows).astype(np.float32)
    band = straight[straight > -LEEWAY, None] + np.arange(-LEEWAY, LEEWAY + 1, dtype=np.float32)
    band_rows = np.broadcast_to(rows[: len(band), None], band.shape).copy()
    evidence = cv2.remap(_evidence(across, down, angle), band, band_rows, cv2.INTER_LINEAR)
    # Leaving through the chest wall earns as much as a doubtful edge, or the path would linger on noise.
    evidence[band < 0] = LEAST_EVIDENCE
    path = np.arange(len(band)), _best_path(evidence)
    edge = band[path]
    length = int(np.argmax(np.append(edge, -1) < 0))
    # The rim of a film gives a long thin strip, where muscle gives a wedge.
    is_wedge = length >= SHORTEST and edge[0] >= max(NARROWEST, length * np.tan(ANGLES[0]))
    return edge[:length] if is_wedge and evidence[path][:length].mean() >= LEAST_EVIDENCE else None


def _falls(pixels: np.ndarray, breast: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How brightness falls to the right and downwards, each vector shortened to under 1 so that faint edges count."""
    inside = breast.astype(np.float32)
    smooth = cv2.GaussianBlur(pixels * inside, (0, 0), 1.5) / (cv2.GaussianBlur(inside, (0, 0), 1.5) + 1e-6)
    across, down = -cv2.Sobel(smooth, cv2.CV_32F, 1, 0), -cv2.Sobel(smooth, cv2.CV_32F, 0, 1)
    strength = cv2.magnitude(across, down)
    # The breast's thinning towards the skin is a fall too, but a broad one.
    surroundings = cv2.blur(strength * inside, (21, 21)) / (cv2.blur(inside, (21, 21)) + 1e-6)
    to_skin = distance_to(np.maximum.accumulate(breast[:, ::-1], axis=1)[:, ::-1] == 0)
    weight = (breast & (to_skin > SKIN_DEPTH)) / (strength + surroundings + 1e-6)
    return across * weight, down * weight


def _evidence(across: np.ndarray, down: np.ndarray, angle: float) -> np.ndarray:
    """The fall over an edge at this angle, less any fall along it."""
    sine, cosine = float(np.sin(angle)), float(np.cos(angle))
    return cosine * across + sine * down - 0.5 * np.abs(cosine * down - sine * across)


def _best_line(across: np.ndarray, down: np.ndarray, top_width: int) -> tuple[int, float] | None:
    """Of the lines from the breast's top to the chest wall, the best supported: its first column and its angle."""
    across, down = across[:, :top_width].copy(), down[:, :top_width].copy()
    starts = np.arange(top_width)
    best_score, best = 0.0, None
    for angle in ANGLES:
        slope = np.tan(angle)
        rows = min(int(top_width / slope) + 1, len(across))
        evidence = _evidence(across[:rows], down[:rows], angle)
        upright = cv2.warpAffine(evidence, np.array([[1, slope, 0], [0, 1, 0]]), (top_width, rows))
        lengths = np.maximum(starts / slope, 1)
        possible = (starts >= NARROWEST) & (lengths >= SHORTEST) & (lengths < len(across))
        scores = possible * upright.sum(axis=0) / lengths**0.6
        if scores.max() > best_score:
            best_score, best = scores.max(), (int(scores.argmax()), float(angle))
    return best


def _best_path(evidence: np.ndarray) -> np.ndarray:
    """The column in each row that gathers most evidence, moving by one column a row at most."""
    totals = np.pad(evidence, ((0, 0), (1, 1)), constant_values=-np.inf)
    for row in range(1, len(totals)):
        above = totals[row - 1]
        totals[row, 1:-1] += np.maximum(above[1:-1], np.maximum(above[:-2], above[2:]) - BEND_COST)
    path = [int(totals[-1].argmax())]
    for above in totals[-2::-1].tolist():
        column = path[-1]
        side = column - 1 if above[column - 1] > above[column + 1] else column + 1
        path.append(side if above[side] - BEND_COST > above[column] else column)
    return np.array(path[::-1]) - 1
