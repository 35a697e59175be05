"""Boxes from the masks that data sets give for their lesions."""

from pathlib import Path

import numpy as np
import pandas as pd

from mammolab.cohort.sources.found import Found
from mammolab.cohort.table import BOX
from mammolab.files.parallel import in_threads
from mammolab.imaging.box import Box
from mammolab.imaging.read import ImageFile
from mammolab.settings.errors import ImageError


def is_mask(pixels: np.ndarray) -> bool:
    """Black and one other value, but for the ringing that JPEG leaves."""
    sample, top = pixels[::4, ::4], int(pixels.max())
    dark = sample <= top / 8
    return bool(dark.mean() > 0.1 and (dark | (sample >= top * 7 / 8)).mean() > 0.99)


def with_boxes(found: Found, candidates: pd.Series) -> Found:
    """Adds `mask` and the box, from the first of each row's candidate files that is a mask."""
    results = in_threads(_outline, list(zip(found.rows["path"], candidates, strict=True)), "Reading masks")
    boxes = pd.DataFrame(results, found.rows.index, ["mask", *BOX, "resized", "problem"])
    found.rows = found.rows.join(boxes[["mask", *BOX]].astype(dict.fromkeys(BOX, "Int64")))
    if resized := boxes["resized"].sum():
        found.notes.append(f"{resized} masks differ in size from their image; their boxes are scaled to it.")
    return found.leave_out(boxes["problem"] != "", "its mask is missing or unusable", boxes["problem"])


def _outline(files: tuple[str, list[str]]) -> tuple[object, ...]:
    image, candidates = files
    problem = "none of its files is a mask" if candidates else "the file is not in the folder"
    for candidate in candidates:
        try:
            pixels = ImageFile(Path(candidate)).pixels()
            if pixels.any() and is_mask(pixels):
                shape = ImageFile(Path(image)).shape
                box = Box.around(pixels > pixels.max() / 2).scaled(*np.divide(shape, pixels.shape))
                return candidate, *map(round, box), shape != pixels.shape, ""
        except ImageError as error:
            problem = str(error)
    return "", None, None, None, None, False, problem
