"""A map of evidence as a picture of the original image, in its own orientation."""

from pathlib import Path

import cv2
import numpy as np

from mammolab.files.atomic import write_bytes
from mammolab.imaging.cache import Cached
from mammolab.imaging.grey import as_float
from mammolab.imaging.overlay import placed, tinted
from mammolab.imaging.read import ImageFile
from mammolab.imaging.resample import fitted, resize
from mammolab.settings.lesion_cnn import LesionCnn
from mammolab.settings.recipe import Recipe

_LONGEST_SIDE = 1024


def over_the_input(evidence: np.ndarray, recipe: Recipe) -> np.ndarray:
    """One map at the size of the network's input, with its peak at 1."""
    shape, network = np.array(recipe.preprocessing.shape), recipe.network
    cell, start = shape / evidence.shape, np.zeros(2)
    if isinstance(network, LesionCnn):  # without padding, its maps cover only the middle of the input
        sides, cell = shape, np.ones(2)
        for size, pool in zip(network.kernel_sizes, network.pools, strict=True):
            if tuple(sides) != evidence.shape:
                sides, start, cell = (sides - size + 1) // pool, start + cell * (size - 1) / 2, cell * pool
    first = (0.5 - start) / cell - 0.5
    to_map = np.array([[1 / cell[1], 0, first[1]], [0, 1 / cell[0], first[0]]])
    heat = cv2.warpAffine(evidence, to_map, shape[::-1].tolist(), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return heat / max(heat.max(), 1e-30)


def write_explanation(
    file: Path, source: Path, entry: Cached, evidence: np.ndarray, recipe: Recipe
) -> tuple[float, float]:
    """Gives the peak as x and y in the source's pixels, if it has one."""
    prepared, original, heat = entry.whole(), ImageFile(source), over_the_input(evidence, recipe)
    heat, window = heat[:, ::-1] if prepared.flipped else heat, prepared.window
    halvings = max(0, (max(original.shape) // _LONGEST_SIDE).bit_length() - 1)
    image = as_float(resize(original.pixels(halvings), fitted(original.shape, _LONGEST_SIDE)))
    picture = tinted(image, placed(heat, window.scaled(*np.divide(image.shape, original.shape)), image.shape))
    write_bytes(file, cv2.imencode(".png", np.rint(255 * picture[..., ::-1]).astype(np.uint8))[1].data)
    if not heat.any():
        return np.nan, np.nan
    down, across = (np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5) / heat.shape
    return round(window.x + across * window.width), round(window.y + down * window.height)
