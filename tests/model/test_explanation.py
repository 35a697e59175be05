import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from support import STUDY, write_study

import mammolab
from mammolab.model.evidence import _evidence
from mammolab.model.explanation import over_the_input
from mammolab.networks.classifier import Classifier
from mammolab.settings.errors import OutputError
from mammolab.settings.recipe import Recipe

# Its evidence is the brightest place, whatever it learns.
BRIGHTEST = """
import torch
from torch import nn

class Brightest(nn.Module):
    def __init__(self):
        super().__init__()
        self.pool, self.head = nn.AvgPool2d(2), nn.Linear(1, 1)

    def forward(self, images):
        return self.pool(images[:, :1] + 9).amax((2, 3)) + 0 * self.head.bias

def network(outputs):
    return Brightest()
"""


def evidence_of(classifier, images, classes):
    return _evidence(classifier, 0, images, classes)[:, 0]


@pytest.mark.parametrize(("region", "flips"), [("breast", True), ("lesion", False)])
def test_the_peak_lies_on_the_spot_in_the_files_own_orientation(cohort, tmp_path, monkeypatch, region, flips):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "brightest.py").write_text(BRIGHTEST)
    study = STUDY[: STUDY.index("[strategies")] + '[strategies.spot]\nnetwork = "brightest:network"'
    settings = {"preprocessing.region": region, "preprocessing.size": [128, 96], "training.epochs": 1}
    settings["head.average_flips"] = flips
    results = mammolab.run(write_study(tmp_path, cohort, study), out="run", settings=settings)
    image = (np.array(Image.open(cohort["path"][0])) * 0.7).astype(np.uint8)
    x, y = (int(cohort[start][0] + 0.3 * cohort[side][0]) for start, side in (("x", "width"), ("y", "height")))
    image[y - 4 : y + 4, x - 4 : x + 4] = 255
    Image.fromarray(image).save("left.png")
    Image.fromarray(image[:, ::-1]).save("right.png")
    rows = pd.concat([cohort[:1]] * 2, ignore_index=True).assign(path=["left.png", "right.png"])
    rows.loc[1, "x"] = image.shape[1] - rows["x"][0] - rows["width"][0]
    model = results.folder / "models/spot/malignancy"
    predicted = mammolab.predict(model, rows, out="p.csv", explain="maps", network="brightest:network")
    np.testing.assert_allclose(predicted[["peak_x", "peak_y"]], [[x, y], [image.shape[1] - x, y]], atol=4)
    for row in predicted.itertuples():
        red, _, blue = np.array(Image.open(row.heat_map), int).transpose(2, 0, 1)
        hottest = np.unravel_index((red - blue).argmax(), red.shape)
        assert red.shape == image.shape and np.hypot(hottest[0] - row.peak_y, hottest[1] - row.peak_x) < 3


def test_after_mean_pooling_it_is_grad_cam():
    classifier = Classifier(Recipe(network="test_resnet", preprocessing={"size": 96}), 2).eval()
    images = torch.rand(2, 1, 96, 96)
    features = classifier.body.forward_features(classifier.network_input(images))
    (gradient,) = torch.autograd.grad(classifier.body.forward_head(features).sum(), features)
    expected = (gradient.mean((2, 3), keepdim=True) * features).sum(1).detach()
    np.testing.assert_allclose(evidence_of(classifier, images, [1, 1]), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("network", "cells"), [("test_vit", (6, 4)), ("test_convnext", (3, 2)), ("test_mambaout", (3, 2))]
)
def test_other_families_give_a_map_of_the_image(network, cells):
    classifier = Classifier(Recipe(network=network, preprocessing={"size": (96, 64)}), 3).eval()
    evidence = evidence_of(classifier, torch.rand(2, 1, 96, 64), [0, 2])
    assert evidence.shape == (2, *cells) and evidence.std() > 0


def test_a_lesion_cnns_cell_is_drawn_at_the_middle_of_what_it_sees():
    network = {"kernels": [4, 4], "kernel_sizes": [11, 5], "pools": [3, 2], "dense": [5]}
    recipe, evidence = Recipe(network=network, preprocessing={"size": 46}), np.zeros((4, 4), np.float32)
    evidence[0, 3] = 1  # which sees 28 px: the first rows, and the last columns
    heat = over_the_input(evidence, recipe)
    centre = [(np.arange(46) + 0.5) @ heat.sum(axis) / heat.sum() for axis in (1, 0)]
    assert centre == pytest.approx([14, 32], abs=0.05)


def test_another_models_maps_are_not_replaced(finished, cohort, tmp_path):
    plain, turned = (
        mammolab.load_model(finished.folder / "models" / name / "malignancy") for name in ("plain", "turned")
    )
    for _ in range(2):
        plain.predict(cohort[:1], explain=tmp_path)
    with pytest.raises(OutputError, match="another --explain"):
        turned.predict(cohort[:1], explain=tmp_path)


def test_the_reports_gallery_has_heat_maps(finished):
    assert finished.report.read_text(encoding="utf-8").count('alt="Its heat map"') == 16


def test_members_that_share_all_their_convolutions_still_give_a_map(cohort, tmp_path):
    torch.save(timm.create_model("test_resnet").state_dict(), weights := tmp_path / "resnet.pth")
    probe = {"network": "test_resnet", "weights": str(weights), "freeze": ["conv1", "bn1", "layer*"]}
    settings = {"strategies": {"probe": probe}, "split.folds": 2, "preprocessing.size": 64, "training.epochs": 1}
    results = mammolab.run(write_study(tmp_path, cohort), out=tmp_path / "run", settings=settings)
    assert results.report.read_text(encoding="utf-8").count('alt="Its heat map"') == 16


def test_a_rare_cancers_low_prior_does_not_blank_the_map():
    classifier = Classifier(Recipe(network="test_resnet", head={"after": "layer2"}), 2).eval()
    images = torch.rand(2, 1, 64, 64)
    before = evidence_of(classifier, images, [1, 1])
    torch.nn.init.constant_(classifier.body.head.linear.bias, -4)
    torch.testing.assert_close(evidence_of(classifier, images, [1, 1]), before)
