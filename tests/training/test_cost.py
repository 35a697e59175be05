from types import SimpleNamespace

from mammolab.settings.recipe import Recipe
from mammolab.training.cost import forward_operations


def test_model_1s_operations_are_those_counted_by_hand():
    network = {"kernels": [64] * 3, "kernel_sizes": [7, 5, 3], "pools": [4, 3, 2], "dense": [50, 10]}
    job = SimpleNamespace(recipe=Recipe(network=network, preprocessing={"size": 238}), class_count=2, function=None)
    products = 232**2 * 49 * 64 + 54**2 * 25 * 64**2 + 16**2 * 9 * 64**2 + 8**2 * 64 * 50 + 50 * 10 + 10
    assert forward_operations(job) == 2 * products


def test_they_do_not_depend_on_how_a_cpu_arranges_the_work():
    network = {"kernels": [4, 4], "kernel_sizes": [5, 5], "pools": [2, 2], "dense": [5]}
    job = SimpleNamespace(recipe=Recipe(network=network, preprocessing={"size": 16}), class_count=2, function=None)
    assert forward_operations(job) == 2 * (12**2 * 25 * 4 + 2**2 * 25 * 16 + 4 * 5 + 5)
