import torch
from torch.nn import functional

from mammolab.networks.classifier import Classifier
from mammolab.settings.recipe import Recipe
from mammolab.training.ensemble import Ensemble, _shared_depth
from mammolab.training.inference import inference

RECIPE = Recipe(
    network="test_resnet", freeze=["*"], head={"after": "layer1", "average_flips": True}, preprocessing={"size": 32}
)


def test_averaged_over_flips_a_mirror_image_scores_the_same():
    member, images = Classifier(RECIPE, 2), torch.rand(3, 1, 32, 32)
    model = Ensemble([member], RECIPE)
    assert (member(images) - member(images.flip(3))).abs().max() > 1e-4
    for axis in (2, 3):
        torch.testing.assert_close(model(images), model(images.flip(axis)))


def test_frozen_layers_are_shared_only_if_they_are_alike():
    first, second = (Classifier(RECIPE, 2) for _ in range(2))
    assert _shared_depth([first, second], RECIPE) == 0
    second.body.backbone.load_state_dict(first.body.backbone.state_dict())
    assert _shared_depth([first, second], RECIPE) == 1
    second.normalisation.centre += 1
    assert _shared_depth([first, second], RECIPE) == 0


def test_the_faster_product_is_the_same_product():
    values, weight, bias = torch.randn(2, 256, 200).mT, torch.randn(256, 256), torch.randn(256)
    with inference():
        fast = functional.linear(values, weight, bias), functional.linear(values, weight, None)
    torch.testing.assert_close(fast, (values @ weight.T + bias, values @ weight.T), atol=1e-4, rtol=1e-4)
