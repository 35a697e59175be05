"""How often the peak of a whole-image model's heat map lies in a cancer's box, on the test split.

python benchmarks/heat_maps.py MODEL IMAGES.csv LESIONS.csv
"""

import sys
import tempfile
from pathlib import Path

from scipy.stats import binomtest

import mammolab
from mammolab.cohort.table import read_cohort


def main(model, images, lesions):
    tested = read_cohort(Path(images)).cells.query("split == 'test' and label == 'malignant'")
    with tempfile.TemporaryDirectory() as maps:
        peaks = mammolab.load_model(model).predict(tested, explain=maps)[["path", "peak_x", "peak_y"]]
    boxes = read_cohort(Path(lesions)).cells.query("label == 'malignant'").merge(peaks, on="path")
    boxes["hit"] = (boxes["peak_x"] - boxes["x"]).between(0, boxes["width"])
    boxes["hit"] &= (boxes["peak_y"] - boxes["y"]).between(0, boxes["height"])
    breast = {path: mammolab.segment_breast(mammolab.read_image(path)).sum() for path in set(boxes["path"])}
    boxes["chance"] = boxes["width"] * boxes["height"] / boxes["path"].map(breast)
    by_image = boxes.groupby("path").agg({"hit": "any", "chance": "sum"})
    low, high = binomtest(int(by_image["hit"].sum()), len(by_image)).proportion_ci(method="wilson")
    print(f"{by_image['hit'].sum()} of {len(by_image)} images: {by_image['hit'].mean():.0%} ({low:.0%} to {high:.0%})")
    print(f"A random place in the breast would give {by_image['chance'].mean():.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
