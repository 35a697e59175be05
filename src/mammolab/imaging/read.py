"""A file as pixels."""

from pathlib import Path

import numpy as np
from PIL import Image

from mammolab.settings.errors import ImageError


def read_image(path: str | Path) -> np.ndarray:
    """float32 rows × columns in 0–1, tissue bright, unflipped."""
    try:
        with Image.open(path) as image:
            if image.mode.startswith("I"):
                return np.asarray(image, np.float32) / 65535
            return np.asarray(image.convert("L"), np.float32) / 255
    except OSError as error:
        raise ImageError(f"not a readable image ({error})") from None
