"""The report's pictures of real inputs."""

from collections import defaultdict
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from mammolab.files.digest import digest
from mammolab.imaging.grey import as_float
from mammolab.imaging.overlay import tinted
from mammolab.imaging.pipeline import Prepared
from mammolab.imaging.resample import resize
from mammolab.model.explanation import over_the_input
from mammolab.progress import say
from mammolab.report.findings import Gallery, Picture
from mammolab.settings.errors import TrainingError
from mammolab.settings.training import Augmentation
from mammolab.study.fitted import Fitted
from mammolab.study.plan import Fit, Plan
from mammolab.study.runner import Runner
from mammolab.study.work import store_evidence, stored
from mammolab.training.job import Examples, Sample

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


def case_galleries(plan: Plan, fitted: Fitted, predictions: pd.DataFrame, runner: Runner) -> list[Gallery]:
    """`predictions` are the model's own, indexed as the cohort."""
    fit, task, parts = fitted.fit, plan.study.tasks[fitted.fit.task], []
    for adjective, (number, name) in product(("easiest", "hardest"), enumerate(task.class_names)):
        binary = "score" in predictions
        rows = predictions[predictions["truth"] == (number if binary else name)]
        scores = rows["score" if binary else f"score_{name}"]
        chosen = scores.sort_values(ascending=(adjective == "hardest") ^ (binary and number == 0)).head(_CASES)
        parts.append(rows.loc[chosen.index].assign(kind=adjective, shown=chosen, number=number))
    cases = pd.concat(parts)
    evidence = _evidence(fitted, list(fit.samples[cases.index]), cases["number"].tolist(), runner)
    labels, galleries = pd.concat(fit.rows.values())[task.column][cases.index], defaultdict(list)
    for kind, score, label, pixels, own in zip(
        cases["kind"], cases["shown"], labels, _pixels(fit, cases), evidence, strict=True
    ):
        heat = resize(over_the_input(own, fit.job.recipe), pixels.shape).clip(0, 1)
        galleries[kind].append(Picture(pixels, f"{label}: {score:.2f}", tinted(pixels, heat) if own.size > 1 else None))
    return [
        Gallery(f"The {kind} cases ({fit.strategy}, {fit.task}, run {fit.run})", one) for kind, one in galleries.items()
    ]


def _evidence(fitted: Fitted, samples: list[Sample], classes: list[int], runner: Runner) -> np.ndarray:
    """It is kept beside the job, so that a finished study needs no network to draw its report again."""
    content = [outcome.weights_digest for outcome in fitted.outcomes], Examples(tuple(samples), tuple(classes)).content
    file = fitted.fit.job.folder / f"evidence-{digest(content)}.json"
    try:
        if stored(file) is None:
            runner.make_files({file: partial(store_evidence, fitted.jobs, samples, classes)})
    except (TrainingError, RuntimeError) as error:  # pictures are not worth a study's results
        say(f"The report has no heat maps: {error}")
        return np.zeros((len(samples), 1, 1), np.float32)
    return np.asarray(stored(file), np.float32)


def _pixels(fit: Fit, rows: pd.DataFrame) -> np.ndarray:
    """Always masked, since a film's label can hold a name and reports are sent to others."""
    prepared = [sample[0].whole() for sample in fit.samples[rows.index]]
    is_lesion = fit.job.recipe.preprocessing.region == "lesion"
    boxed = rows["x"].notna() if "x" in rows else [False] * len(rows)
    shown = [
        (is_lesion and box) or _mask_is_trustworthy(one, is_lesion) for one, box in zip(prepared, boxed, strict=True)
    ]
    return as_float(np.stack([one.pixels * (one.mask & safe) for one, safe in zip(prepared, shown, strict=True)]))


def _mask_is_trustworthy(prepared: Prepared, is_crop: bool) -> bool:
    """A crop's covers everything, so a flat background or a film's size and shape count against it."""
    if is_crop:
        inside = prepared.thumbnail[prepared.thumbnail_mask]
        rows, columns = prepared.thumbnail.shape
        is_like_a_film = max(rows / columns, columns / rows) > 1.15 and prepared.window.height > 256
        return not is_like_a_film and bool(np.bincount(inside, minlength=1).max() < 0.2 * inside.size)
    return not prepared.doubts and prepared.shows_a_whole_breast()
