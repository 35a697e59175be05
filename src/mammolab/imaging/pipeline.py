"""The one path from a file to network input, for training and for use."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mammolab.imaging.box import Box
from mammolab.imaging.read import read_image
from mammolab.imaging.resample import resample, resize
from mammolab.settings.errors import ImageError
from mammolab.settings.preprocessing import Preprocessing

WHITE = 65535


@dataclass(frozen=True)
class Prepared:
    pixels: np.ndarray
    """uint16 rows × columns."""


def prepare_file(path: Path, boxes: Sequence[Box | None], settings: Preprocessing) -> list[Prepared | ImageError]:
    """One result a box, from one decoding of the file."""
    image = read_image(path)
    results: list[Prepared | ImageError] = []
    for box in boxes:
        if box and not box.touches(image.shape):
            results.append(ImageError(f"the box lies outside the image of {image.shape[1]}×{image.shape[0]} px"))
            continue
        if settings.region == "image":
            pixels = resize(image, settings.shape)
        else:
            whole = Box(0, 0, image.shape[1], image.shape[0])
            window = (box or whole).with_context(settings.margin if box else 0, settings.shape)
            pixels = resample(image, window, settings.shape)
        results.append(Prepared(np.rint(pixels.clip(0, 1) * WHITE).astype(np.uint16)))
    return results
