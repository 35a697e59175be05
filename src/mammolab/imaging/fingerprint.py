"""A short description of an image's texture, which survives rescaling, recompression and another grey scale."""

import cv2
import numpy as np

SHAPE = (64, 40)
LEAST_LIKENESS = 0.4
_LEAST_CELLS = 150
"""With fewer, two images could correlate by chance."""
_BLOCK, _HELD = 1024, 16 * 1024
_CURVATURE = np.array([-1.0, 2.0, -1.0])


def fingerprint(image: np.ndarray, breast: np.ndarray) -> np.ndarray:
    """int8, of SHAPE, for an image in 0–1.

    Outlines, film edges and ribs are alike from one patient to the next, so only the finest texture inside
    the breast counts: the curvature along both axes at once, at an even strength.
    """
    small, share = (
        cv2.resize(one.astype(np.float32, copy=False), SHAPE[::-1], interpolation=cv2.INTER_AREA)
        for one in (image, breast)
    )
    inside = cv2.erode((share > 0.99).astype(np.uint8), np.ones((3, 3)), borderValue=(0,))
    texture = cv2.sepFilter2D(small, -1, _CURVATURE, _CURVATURE) * (inside if inside.sum() >= _LEAST_CELLS else 1)
    strength = np.sqrt(cv2.GaussianBlur(texture**2, (0, 0), 1.5)) + 3e-4
    cells = np.rint(32 * texture / strength).clip(-127, 127).astype(np.int8)
    return cells * (np.count_nonzero(cells) >= _LEAST_CELLS)


def matching_pairs(
    fingerprints: np.ndarray, others: np.ndarray | None = None, *, least: float = LEAST_LIKENESS
) -> list[tuple[int, int]]:
    """The pairs (i, j) that correlate by `least` or more under some flip: j among `others`, or else after i."""
    pairs, partners = list[tuple[int, int]](), fingerprints if others is None else others
    for first in range(0, len(fingerprints), _HELD):
        tops = range(first, min(first + _HELD, len(fingerprints)), _BLOCK)
        held = {top: _symmetric_parts(fingerprints[top : top + _BLOCK]) for top in tops}
        for left in range(first if others is None else 0, len(partners), _BLOCK):
            theirs = _symmetric_parts(partners[left : left + _BLOCK])
            for top in (top for top in tops if others is not None or top <= left):
                rows, columns = divmod(np.flatnonzero(_likeness(held[top], theirs) >= least), len(theirs[0]))
                pairs += zip((rows + top).tolist(), (columns + left).tolist(), strict=True)
    return [(i, j) for i, j in pairs if others is not None or i < j]


def _likeness(ours: list[np.ndarray], theirs: list[np.ndarray]) -> np.ndarray:
    """Under the best of the four flips. In place, since these passes would otherwise cost as much as the products."""
    both, down, across, neither = (one @ other.T for one, other in zip(ours, theirs, strict=True))
    upright = across + neither
    upside_down = np.subtract(across, neither, out=across)
    np.add(np.abs(upright, out=upright), down, out=upright)
    np.subtract(np.abs(upside_down, out=upside_down), down, out=upside_down)
    return np.add(np.maximum(upright, upside_down, out=upright), both, out=both)


def _symmetric_parts(fingerprints: np.ndarray) -> list[np.ndarray]:
    """Each as four quarters that a flip leaves alone or negates, so one product serves all four flips."""
    unit = fingerprints.astype(np.float32)
    unit /= 2 * np.linalg.norm(unit, axis=(1, 2), keepdims=True).clip(min=1)
    rows, columns = SHAPE[0] // 2, SHAPE[1] // 2
    halves = [unit[:, :rows] + sign * unit[:, ::-1][:, :rows] for sign in (1, -1)]
    return [
        (half[..., :columns] + sign * half[..., ::-1][..., :columns]).reshape(len(unit), -1)
        for half in halves
        for sign in (1, -1)
    ]
