"""How bright the air around a breast is."""

import cv2
import numpy as np

SAMPLES = 64
"""Samples along the long side: air varies slowly."""
TOLERANCE = 0.03
"""How far air may stray from its plane, as a share of the image's range."""


def above_air(image: np.ndarray) -> np.ndarray | None:
    """The image less its air, which may be a tilted plane. None where no dark, smooth expanse exists."""
    stride = max(max(image.shape) // SAMPLES, 1)
    samples = cv2.blur(image, (3, 3))[::stride, ::stride]
    values = samples.ravel()
    darkest, brightest = np.quantile(values, [0, 0.99])
    span = float(brightest - darkest)
    if span < 1e-4:
        return None
    dark = values[values < darkest + 0.4 * span]
    # Clipped or wiped air is exactly flat, which even the smoothest fat is not.
    level, count = _commonest(dark, span / 10_000)
    is_flat = count > 0.1 * values.size
    if not is_flat:
        level, _ = _commonest(dark, span / 200)
    if level > brightest / 2:
        return None
    if is_flat:
        return image - level

    y, x = np.indices(samples.shape).reshape(2, -1) * stride
    terms = np.column_stack([np.ones_like(x), y, x]).astype(float)
    residual = values - level
    for _ in range(6):
        weighted = terms.T * np.clip(1 - (residual / (2 * TOLERANCE * span)) ** 2, 0, None) ** 2
        plane = np.linalg.lstsq(weighted @ terms, weighted @ values)[0]
        residual = values - terms @ plane

    # Air is a floor that much of the image rests on. The dark parts of tissue scatter about any plane.
    on_floor = np.abs(residual) < TOLERANCE * span
    near_floor = residual < 5 * TOLERANCE * span
    if on_floor.mean() < max(0.1, 0.5 * near_floor.mean()):
        return None
    rows, columns = image.shape
    down = (plane[0] + plane[1] * np.arange(rows)).astype(np.float32)
    across = (plane[2] * np.arange(columns)).astype(np.float32)
    return image - down[:, None] - across


def _commonest(values: np.ndarray, step: float) -> tuple[float, int]:
    """The middle value of the fullest bin, and that bin's count."""
    bins = ((values - values.min()) / step).astype(np.intp)
    fullest = values[bins == np.bincount(bins).argmax()]
    return float(np.median(fullest)), fullest.size
