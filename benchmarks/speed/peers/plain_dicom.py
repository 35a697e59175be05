"""A DICOM file as a researcher's script makes it network input: decode, crop to the breast, resize, apply the VOI.

Shrinking first and looking up after is the fast order. As a program: READER ROWSxCOLUMNS FOLDER OUT.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np


def with_pydicom(path):
    import pydicom

    dataset = pydicom.dcmread(path)
    table = pydicom.pixels.apply_voi_lut(np.arange(1 << dataset.BitsStored), dataset)
    return dataset.pixel_array, table, dataset.PhotometricInterpretation


def with_dicomsdl(path):
    import dicomsdl

    dataset = dicomsdl.open(str(path))
    # It offers no VOI LUT, so it is spared that.
    return dataset.pixelData(storedvalue=True), np.arange(1 << dataset.BitsStored), dataset.PhotometricInterpretation


def prepared(path, shape, reader=with_pydicom):
    """uint16 pixels, and their mask."""
    cv2.setNumThreads(1)
    stored, table, photometric = reader(path)
    table = cv2.normalize(table.astype(np.float32), None, 0, 65535, cv2.NORM_MINMAX, cv2.CV_16U).ravel()
    table = 65535 - table if photometric == "MONOCHROME1" else table
    _, bright = cv2.threshold(table.take(stored[::6, ::6], mode="clip"), 0, 1, cv2.THRESH_OTSU)
    _, regions, sizes, _ = cv2.connectedComponentsWithStats(bright.astype(np.uint8))
    x, y, width, height, _ = sizes[largest := 1 + sizes[1:, 4].argmax()]
    mask = cv2.resize((regions[y : y + height, x : x + width] == largest).view(np.uint8), shape[::-1])
    small = cv2.resize(
        stored[6 * y : 6 * (y + height), 6 * x : 6 * (x + width)], shape[::-1], interpolation=cv2.INTER_AREA
    )
    return table.take(small, mode="clip") * mask, mask


def convert(reader, shape, out, path):
    pixels, mask = prepared(path, shape, globals()[f"with_{reader}"])
    cv2.imwrite(f"{out}/{path.stem}.png", pixels)
    cv2.imwrite(f"{out}/{path.stem}-mask.png", 255 * mask)


if __name__ == "__main__":
    reader, size, folder, out = sys.argv[1:]
    with ProcessPoolExecutor() as pool:
        work = partial(convert, reader, tuple(map(int, size.split("x"))), out)
        list(pool.map(work, sorted(Path(folder).glob("*.dcm")), chunksize=4))
