"""Misses and false matches when images are matched by content, on real films.

python benchmarks/image_matching.py ../shared/data
"""

import io
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from mammolab.imaging.breast import segment_breast
from mammolab.imaging.cache import prepare_all
from mammolab.imaging.fingerprint import fingerprint, matching_pairs
from mammolab.imaging.pipeline import Input
from mammolab.settings.preprocessing import Preprocessing


def recompressed(image, quality):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


CHANGES = {
    "mirrored": lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "upside down": lambda image: image.transpose(Image.Transpose.FLIP_TOP_BOTTOM),
    "half the size": lambda image: image.reduce(2),
    "squeezed to 227×227": lambda image: image.resize((227, 227)),
    "JPEG quality 50": lambda image: recompressed(image, 50),
    "gamma 0.6": lambda image: image.point(lambda value: 255 * (value / 255) ** 0.6),
    "mirrored, 30% of the size, JPEG quality 75": lambda image: recompressed(
        CHANGES["mirrored"](image).resize((image.width * 3 // 10, image.height * 3 // 10)), 75
    ),
    "3% cut from the top": lambda image: image.crop((0, image.height * 3 // 100, *image.size)),
}


def print_of(image):
    image = image.copy()
    image.thumbnail((512, 512), Image.Resampling.BOX, reducing_gap=None)
    pixels = np.asarray(image, np.float32) / 255
    return fingerprint(pixels, segment_breast(pixels))


def main(data):
    cases = pd.read_csv(data / "tables/cbis-ddsm/ddsm_cases.csv").set_index("patient")["ddsm_case"].to_dict()
    patterns = "cbis-mass/images/*", "ddsm-density/images/*", "mini-ddsm/*/*/*[CO].jpg"
    files = [file for pattern in patterns for file in sorted(data.glob(pattern))]
    names = [re.match(r"(\w_\d+)(?:_1\.|_)(\w+)", file.name).groups() for file in files]
    films = np.array([cases.get(patient, patient) + view for patient, view in names])
    entries = prepare_all([Input(file) for file in files], Preprocessing().settled(has_boxes=False))
    prints = np.stack([entry.fingerprint() for entry in entries])
    true = set(zip(*np.nonzero(np.triu(films[:, None] == films, 1)), strict=True))
    found = set(matching_pairs(prints))
    print(f"{len(files)} films, {len(files) * (len(files) - 1) // 2} pairs, of which {len(true)} are one film")
    print(f"missed: {len(true - found)}; false matches: {len(found - true)}")
    print(f"false matches if a likeness of 0.3 were enough: {len(set(matching_pairs(prints, least=0.3)) - true)}")
    print("missed films:", [files[i].name for i, _ in true - found])
    sample = range(0, len(files), 28)
    for name, change in CHANGES.items():
        copies = (print_of(change(Image.open(files[index]).convert("L"))) for index in sample)
        hits = [bool(matching_pairs(np.stack([prints[i], copy]))) for i, copy in zip(sample, copies, strict=True)]
        print(f"{name}: missed {hits.count(False)} of {len(hits)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
