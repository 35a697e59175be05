"""How a cross-validated lesion model stands up to other machines and other ways of cropping.

    python benchmarks/robustness.py RUN LESIONS.csv CROPS.csv [STRATEGY]...

Each fold's member scores only the patients that it held out, so no test row is opened.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch

import mammolab
from mammolab.cohort.table import read_cohort
from mammolab.imaging.cache import prepare_all
from mammolab.imaging.grey import as_float
from mammolab.stats.auc import auc
from mammolab.training.ensemble import Ensemble
from mammolab.training.scoring import score


def blurred(image, width=1.5):
    return cv2.GaussianBlur(image, (0, 0), width)


def like_digital(image):
    """Steep contrast, enhanced edges and grain, as vendors' processing gives."""
    image = (image - image.min()) / (np.ptp(image) + 1e-6)
    grain = np.random.default_rng(0).normal(0, 0.015, image.shape)
    return (0.1 + 0.7 * (image + 1.5 * (image - blurred(image, 3))).clip(0) ** 1.5 + grain).clip(0, 1)


def trials(lesions, crops, margin):
    """A name, with its cohort, its margin and a change to the pixels."""
    return {
        "boxes": (lesions, margin, np.asarray),
        "ready-cut": (crops, margin, np.asarray),
        "no margin": (lesions, 0, np.asarray),
        "loose": (lesions, 0.7, np.asarray),
        "blurred": (lesions, margin, blurred),
        "like digital": (lesions, margin, like_digital),
    }


def held_out_auc(model, folds, cohort, margin, change):
    about, parts = model.description, []
    settings = about.recipe.preprocessing.model_copy(update={"margin": margin})
    # One view is enough to compare, for a quarter of the work.
    recipe = about.recipe.model_copy(update={"head": about.recipe.head.model_copy(update={"average_flips": False})})
    for fold, weights in enumerate(model.weights, start=1):
        own = cohort.only(cohort.cells["patient"].map(folds) == fold)
        pixels = np.stack([change(as_float(entry.pixels())) for entry in prepare_all(own.inputs(), settings)])
        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            scores = score(Ensemble.load(recipe, 2, None, [weights]), torch.tensor(pixels[:, None]).float().split(16))
        parts.append(auc((own.cells["label"] == "malignant").to_numpy(int), scores[:, 0]))
    return np.mean(parts)


def main(run, lesions, crops, *strategies):
    validation = pd.read_csv(Path(run, "validation.csv"))
    folds, table = validation.groupby("patient")["fold"].first(), {}
    for name in strategies or validation["strategy"].unique():
        model = mammolab.load_model(Path(run, "models", name, "malignancy"))
        cases = trials(
            read_cohort(Path(lesions)), read_cohort(Path(crops)), model.description.recipe.preprocessing.margin
        )
        table[name] = {trial: held_out_auc(model, folds, *case) for trial, case in cases.items()}
    print(pd.DataFrame(table).T.round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
