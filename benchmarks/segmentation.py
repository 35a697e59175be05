"""Dice and time of the breast and muscle masks, beside Otsu's threshold with the largest region.

    python benchmarks/segmentation.py COHORT

The cohort has `path`, `view`, `pectoral_marked` and `truth`: a picture with 0 for air, 255 for breast, 128 for muscle.
"""

import argparse
import csv
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from mammolab.imaging.breast import WORKING_SIZE, segment_breast
from mammolab.imaging.mask_review import doubts
from mammolab.imaging.masks import largest_region, reduced, rescaled
from mammolab.imaging.pectoral import find_pectoral


def otsu(image):
    _, bright = cv2.threshold((image * 255).astype(np.uint8), 0, 1, cv2.THRESH_OTSU)
    return largest_region(bright)


def dice(mask, truth):
    return 2 * np.sum(mask & truth) / (mask.sum() + truth.sum())


def main(cohort):
    cv2.setNumThreads(1)
    scores, seconds, muscle_found, doubted = defaultdict(list), defaultdict(list), defaultdict(list), 0

    def timed(function, *arguments):
        start = time.process_time()
        result = function(*arguments)
        seconds[function].append(time.process_time() - start)
        return result

    rows = list(csv.DictReader(cohort.read_text().splitlines()))
    for row in rows:
        pixels, truth = (cv2.imread(str(cohort.parent / row[name]), cv2.IMREAD_GRAYSCALE) for name in ("path", "truth"))
        image = reduced(pixels / 255, WORKING_SIZE)
        masks = {method: timed(method, image) for method in (otsu, segment_breast)}
        for method, mask in masks.items():
            scores[method].append(dice(rescaled(mask, truth.shape), truth > 0))
        muscle = timed(find_pectoral, image, masks[segment_breast])
        muscle_found[row["view"]].append(muscle.any())
        if row["pectoral_marked"] == "True":
            scores[find_pectoral].append(dice(rescaled(muscle, truth.shape), truth == 128))
        doubted += bool(timed(doubts, image, masks[segment_breast]))

    print(f"{'':16}{'images':>7}{'mean Dice':>11}{'worst':>8}{f'ms at {WORKING_SIZE} px':>14}")
    for method, values in scores.items():
        figures = f"{len(values):7}{np.mean(values):11.4f}{min(values):8.3f}{1000 * np.mean(seconds[method]):14.1f}"
        print(f"{method.__name__:16}{figures}")
    for view, found in muscle_found.items():
        print(f"Muscle found in {sum(found)} of {len(found)} {view} views")
    print(f"Doubts on {doubted} of {len(rows)} masks, in {1000 * np.mean(seconds[doubts]):.1f} ms each")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    main(parser.parse_args().cohort)
