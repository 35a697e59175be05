"""A pre-training study beside a plain PyTorch script that does the same jobs and steps.

The script is what a researcher would write: float32, a DataLoader that decodes in every epoch, and each
stage trained once. mammolab's time is the whole command from an empty cache, report included.

    python benchmarks/pretraining_speed.py [--tasks 1] [--runs 1] [--epochs 4]
"""

import argparse
import copy
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import cv2
import numpy as np
import timm
import tomli_w
import torch
from sklearn.metrics import roc_auc_score
from torch.utils.data import DataLoader
from training_step import with_fixed_statistics

from mammolab.cohort.labels import classes_of
from mammolab.cohort.views import pair_views
from mammolab.settings.study_file import read_study
from mammolab.study.planner import plan_study

STUDY = Path(__file__).with_name("pretraining-cpu.toml")


class Films(torch.utils.data.Dataset):
    def __init__(self, files, classes, preprocessing):
        self.files, self.classes, self.preprocessing = files, classes, preprocessing

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        views = {path: self.read(path) for path in set(self.files[index])}
        return np.stack([views[path] for path in self.files[index]]), self.classes[index]

    def read(self, path):
        original = cv2.imread(path, cv2.IMREAD_GRAYSCALE)
        image = cv2.equalizeHist(original)
        if self.preprocessing.region == "breast":
            _, bright = cv2.threshold(original, 0, 1, cv2.THRESH_OTSU)
            _, regions, sizes, _ = cv2.connectedComponentsWithStats(bright)
            x, y, width, height, _ = sizes[largest := 1 + sizes[1:, 4].argmax()]
            image = (image * (regions == largest))[y : y + height, x : x + width]
        return cv2.resize(image, self.preprocessing.shape[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)


def loader(material, rows, task, recipe, shuffle=False):
    second = rows["path"]
    if recipe.preprocessing.views != "single":
        second = material.rows["path"][pair_views(material.rows).set_index("MLO")["CC"][rows.index]]
    files = list(zip(rows["path"], second, rows["path"], strict=True))
    films = Films(files, classes_of(rows, task).tolist(), recipe.preprocessing)
    return DataLoader(films, recipe.training.batch_size, shuffle=shuffle, num_workers=2)


def fit(material, parts, task, recipe, start):
    network = copy.deepcopy(start) if start else timm.create_model(recipe.network, pretrained=True)
    network.reset_classifier(len(task.groups))
    for name in recipe.freeze:
        network.get_submodule(name).requires_grad_(False)
    training = loader(material, parts[0], task, recipe, shuffle=True)
    mean = sum(images.sum(0) for images, _ in training) / len(parts[0])
    optimiser = torch.optim.SGD(network.parameters(), recipe.training.learning_rate, 0.9, weight_decay=1e-3)

    def auc(rows):
        with torch.no_grad():
            batches = loader(material, rows, task, recipe)
            scores = torch.cat([network.eval()((images - mean) / 0.226).softmax(1) for images, _ in batches])
        return roc_auc_score(
            classes_of(rows, task), scores[:, 1] if len(task.groups) == 2 else scores, multi_class="ovo"
        )

    best = -1
    for _ in range(recipe.training.epochs):
        with_fixed_statistics(network)
        for images, classes in training:
            torch.nn.functional.cross_entropy(network((images - mean) / 0.226), classes).backward()
            optimiser.step()
            optimiser.zero_grad()
        if (value := auc(parts[1])) > best:
            best, state = value, copy.deepcopy(network.state_dict())
    network.load_state_dict(state)
    for test in parts[2:]:
        auc(test)
    return network


def plain(plan):
    stages = {}
    for one in plan.stages:
        if one.job.key not in stages:
            parts = [one.rows[one.rows["split"] == split] for split in ("train", "validation")]
            stages[one.job.key] = fit(plan.materials[one.stage.data], parts, one.stage, one.job.recipe, None)
    for one in plan.fits:
        fit(plan.target, list(one.rows.values()), plan.study.tasks[one.task], one.job.recipe, stages[one.job.start.key])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("tasks", 1), ("runs", 1), ("epochs", 4)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    document = tomllib.loads(STUDY.read_text())
    document["data"] = {name: str((STUDY.parent / path).resolve()) for name, path in document["data"].items()}
    document["tasks"] = dict(list(document["tasks"].items())[: options.tasks])
    document["split"]["runs"], document["training"]["epochs"] = options.runs, options.epochs
    with tempfile.TemporaryDirectory() as scratch:
        study, os.environ["MAMMOLAB_CACHE"] = Path(scratch, "study.toml"), f"{scratch}/cache"
        study.write_text(tomli_w.dumps(document))
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "mammolab", "run", study, "--out", f"{scratch}/run"], check=True, capture_output=True
        )
        ours = time.perf_counter() - start
        plan = plan_study(read_study(study, data={}, settings={}), Path(scratch, "run/jobs"))
        start = time.perf_counter()
        plain(plan)
        theirs = time.perf_counter() - start
    jobs = len({part.job.key for part in plan.parts})
    print(f"{jobs} jobs: mammolab {ours:.0f} s, plain PyTorch {theirs:.0f} s ({theirs / ours:.1f}x)")


if __name__ == "__main__":
    main()
