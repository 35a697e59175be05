"""The white strips that a scanner leaves along the edges of a film."""

import numpy as np

WIDEST = 0.06
"""As a share of the image's long side."""


def find_film_border(image: np.ndarray) -> np.ndarray:
    """The mask of white, straight strips along any edge of an image whose air is at 0."""
    border = np.zeros(image.shape, bool)
    white = float(np.quantile(image[::4, ::4], 0.995))
    depth = min(round(WIDEST * max(image.shape)), min(image.shape) // 4)
    if depth < 4:
        return border
    for turns in range(4):
        widths = _strip_widths(np.rot90(image, turns)[:, :depth], white)
        if widths is not None:
            np.rot90(border, turns)[:, :depth] |= np.arange(depth) < widths[:, None]
    return border


def _strip_widths(margin: np.ndarray, white: float) -> np.ndarray | None:
    """Row by row, for a strip along the left. The line carries on where muscle is as white as the strip."""
    falls = (margin[:, :-3] > 0.75 * white) & (margin[:, :-3] - margin[:, 3:] > 0.15 * white)
    rows = np.flatnonzero(falls.any(axis=1))
    enough = max(len(margin) // 4, 2)
    if len(rows) < enough:
        return None
    ends = falls.shape[1] + 1 - falls[rows, ::-1].argmax(axis=1)
    half = len(rows) // 2
    slope = np.median((ends[-half:] - ends[:half]) / (rows[-half:] - rows[:half]))
    offset = np.median(ends - slope * rows)
    if abs(slope) > 0.05 or np.sum(np.abs(ends - offset - slope * rows) < 1.5) < enough:
        return None
    return offset + slope * np.arange(len(margin))
