"""A pre-training study beside a plain PyTorch script that does the same jobs and steps.

The script is what a researcher would write: float32, a DataLoader that decodes in every epoch, and each
stage trained once. mammolab's time is the whole command from an empty cache, report included.
"""

import copy
import sys
import time
import tomllib
from pathlib import Path

import cv2
import numpy as np
import timm
import tomli_w
import torch
from bench import beside
from sklearn.metrics import roc_auc_score
from torch.utils.data import DataLoader

from mammolab.cohort.labels import classes_of
from mammolab.cohort.views import pair_views
from mammolab.settings.study_file import read_study
from mammolab.study.planner import plan_study

STUDY = Path(__file__).parents[1] / "pretraining-cpu.toml"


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
        network.eval()  # which fixes the batch statistics; these networks have no dropout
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


def rows(bench):
    document, study = tomllib.loads(STUDY.read_text()), bench.work / "study.toml"
    document["data"] = {name: str(bench.data / path.split("/data/")[1]) for name, path in document["data"].items()}
    document["tasks"] = dict(list(document["tasks"].items())[:1])
    document["split"]["runs"], document["training"]["epochs"] = 1, 2
    study.write_text(tomli_w.dumps(document))
    ours = bench.mammolab("run", study, "--out", bench.work / "run").seconds
    theirs = bench.script("pretraining.py", study)
    yield {"Jobs": theirs.result[0], "mammolab": f"{ours:.1f} s", "Plain PyTorch": beside(theirs.result[1], ours)}


if __name__ == "__main__":
    plan = plan_study(read_study(Path(sys.argv[1]), data={}, settings={}), Path("unused"))
    start = time.perf_counter()
    plain(plan)
    print([len({part.job.key for part in plan.parts}), time.perf_counter() - start])
