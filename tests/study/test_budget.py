from types import SimpleNamespace

from torch import nn

from mammolab.settings.recipe import Recipe
from mammolab.study.budget import forward_operations


def test_model_1s_operations_are_those_counted_by_hand():
    network = {"kernels": [64] * 3, "kernel_sizes": [7, 5, 3], "pools": [4, 3, 2], "dense": [50, 10]}
    job = SimpleNamespace(recipe=Recipe(network=network, preprocessing={"size": 238}), class_count=2, function=None)
    products = 232**2 * 49 * 64 + 54**2 * 25 * 64**2 + 16**2 * 9 * 64**2 + 8**2 * 64 * 50 + 50 * 10 + 10
    assert forward_operations(job) == 2 * products


def test_any_other_networks_are_counted_by_running_it():
    def network(outputs):
        return nn.Sequential(nn.Conv2d(3, 4, 5), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, outputs))

    job = SimpleNamespace(recipe=Recipe(network="a:b", preprocessing={"size": 16}), class_count=3, function=network)
    assert forward_operations(job) == 2 * (12**2 * 25 * 3 * 4 + 4 * 3)
