import pytest
import torch

from mammolab.networks.classifier import Classifier
from mammolab.settings.recipe import Recipe
from mammolab.training.optimiser import Optimiser

SMALL = {"kernels": [8, 8], "kernel_sizes": [5, 3], "pools": [2, 2], "dense": [8]}


@pytest.mark.parametrize(("network", "layer"), [(SMALL, "conv2"), ("test_resnet", "layer1.0.conv1")])
def test_muon_moves_kernels_as_torchs_moves_a_matrix(network, layer):
    recipe = Recipe(network=network, preprocessing={"size": 32}, training={"optimiser": "muon"})
    classifier = Classifier(recipe, 2)
    kernels = classifier.body.get_submodule(layer).weight
    classifier(torch.rand(4, 1, 32, 32)).square().sum().backward()
    start, matrix = kernels.detach().flatten(1).clone(), kernels.detach().flatten(1).clone()
    matrix.grad = kernels.grad.flatten(1).clone()
    torch.optim.Muon([matrix], lr=0.01, weight_decay=0.01, adjust_lr_fn="match_rms_adamw").step()
    Optimiser(classifier, recipe.training).step(0.01)
    assert (kernels.flatten(1) - matrix).norm() < 0.1 * (matrix - start).norm()
    assert all(parameter.grad is None for parameter in classifier.parameters())
