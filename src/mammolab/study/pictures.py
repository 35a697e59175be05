"""The report's pictures of real inputs."""

import numpy as np
import pandas as pd

from mammolab.imaging.grey import as_float
from mammolab.imaging.mask_review import doubts
from mammolab.imaging.pipeline import Prepared
from mammolab.report.findings import Gallery, Picture
from mammolab.settings.training import Augmentation
from mammolab.study.plan import Fit, Plan

_BATCH, _CASES = 16, 4


def batch_gallery(plan: Plan) -> Gallery:
    """Of the first strategy that augments, if one does."""
    fit = min(plan.fits, key=lambda fit: fit.job.recipe.augmentation == Augmentation())
    recipe = fit.job.recipe
    training = fit.rows["train"]
    batch = _pixels(fit, training.sample(min(_BATCH, len(training)), random_state=0))
    if recipe.augmentation != Augmentation():
        from mammolab.training.augmentation import preview

        batch = preview(batch, recipe.augmentation, fit.job.seed)
    title = "A training batch" if recipe.augmentation == Augmentation() else "An augmented batch"
    return Gallery(f"{title} ({fit.strategy})", [Picture(one, "") for one in batch])


def case_galleries(plan: Plan, fit: Fit, predictions: pd.DataFrame) -> list[Gallery]:
    """`predictions` are the fit's own, indexed as the cohort."""
    task, shown = plan.study.tasks[fit.task], []
    for adjective, ascending in (("easiest", False), ("hardest", True)):
        pictures = []
        for number, name in enumerate(task.class_names):
            binary = "score" in predictions
            rows = predictions[predictions["truth"] == (number if binary else name)]
            scores = rows["score" if binary else f"score_{name}"]
            chosen = scores.sort_values(ascending=ascending ^ (binary and number == 0)).head(_CASES)
            labels = plan.target.rows.loc[chosen.index, task.column]
            pixels = _pixels(fit, rows.loc[chosen.index])
            pictures += [
                Picture(one, f"{label}: {score:.2f}") for one, label, score in zip(pixels, labels, chosen, strict=True)
            ]
        shown.append(Gallery(f"The {adjective} cases ({fit.title})", pictures))
    return shown


def _pixels(fit: Fit, rows: pd.DataFrame) -> np.ndarray:
    """Always masked, since a film's label can hold a name and reports are sent to others."""
    prepared = [sample[0].whole() for sample in fit.samples[rows.index]]
    is_lesion = fit.job.recipe.preprocessing.region == "lesion"
    boxed = rows["x"].notna() if "x" in rows else [False] * len(rows)
    shown = [(is_lesion and box) or _hides_labels(one, is_lesion) for one, box in zip(prepared, boxed, strict=True)]
    return as_float(np.stack([one.pixels * (one.mask & safe) for one, safe in zip(prepared, shown, strict=True)]))


def _hides_labels(prepared: Prepared, is_crop: bool) -> bool:
    """Whether the mask can be trusted. A crop's covers everything, but never a flat background."""
    if is_crop:
        inside = prepared.thumbnail[prepared.thumbnail_mask]
        return bool(np.bincount(inside, minlength=1).max() < 0.2 * inside.size)
    return not (prepared.doubts or doubts(prepared.thumbnail / np.float32(255), prepared.thumbnail_mask))
