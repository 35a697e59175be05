"""One training step at batch 50: mammolab beside plain PyTorch, in images a second.

python benchmarks/training_step.py [NETWORK:ROWSxCOLUMNS]...
"""

import statistics
import sys
import time

import timm
import torch
import torchvision
from torch import nn

from mammolab.networks.classifier import Classifier
from mammolab.settings.recipe import Recipe
from mammolab.settings.study import Compute
from mammolab.training.device import autocast, computing_on
from mammolab.training.optimiser import Optimiser

BATCH = 50


def plain_network(name, outputs):
    if name == "alexnet":
        return torchvision.models.alexnet(num_classes=outputs)
    if name != "bvlc_alexnet":
        return timm.create_model(name, num_classes=outputs)
    pool = nn.MaxPool2d(3, 2)
    return nn.Sequential(
        *(nn.Conv2d(3, 96, 11, 4), nn.ReLU(True), nn.LocalResponseNorm(5), pool),
        *(nn.Conv2d(96, 256, 5, padding=2, groups=2), nn.ReLU(True), nn.LocalResponseNorm(5), pool),
        *(nn.Conv2d(256, 384, 3, padding=1), nn.ReLU(True), nn.Conv2d(384, 384, 3, padding=1, groups=2), nn.ReLU(True)),
        *(nn.Conv2d(384, 256, 3, padding=1, groups=2), nn.ReLU(True), pool, nn.Flatten()),
        *(nn.Linear(9216, 4096), nn.ReLU(True), nn.Dropout(), nn.Linear(4096, 4096), nn.ReLU(True), nn.Dropout()),
        nn.Linear(4096, outputs),
    )


def with_fixed_statistics(network):
    network.train()
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.eval()
    return network


def rate(logits_of, step, steps):
    truth, seconds = (torch.rand(BATCH, 1) < 0.5).float(), []
    for _ in range(steps + 1):
        start = time.perf_counter()
        nn.functional.binary_cross_entropy_with_logits(logits_of(), truth).backward()
        step()
        seconds.append(time.perf_counter() - start)
    return BATCH / statistics.median(seconds[1:])


def plain(name, shape):
    network, images = with_fixed_statistics(plain_network(name, 1)), torch.randn(BATCH, 3, *shape)
    optimiser = torch.optim.SGD(network.parameters(), 1e-3, 0.9, weight_decay=1e-3)
    return rate(lambda: network(images), lambda: (optimiser.step(), optimiser.zero_grad()), 3)


def ours(name, shape):
    training = {"optimiser": "sgd", "learning_rate": 1e-3, "weight_decay": 1e-3, "batch_norm": "fixed"}
    recipe = Recipe(network=name, preprocessing={"size": shape, "normalisation": "mean-image"}, training=training)
    with computing_on(Compute(device="cpu")) as device:
        classifier, images = Classifier(recipe, 2).train(), torch.rand(BATCH, 1, *shape)

        def logits():
            with autocast(device, recipe.training):
                return classifier(images)

        optimiser = Optimiser(classifier, recipe.training)
        return rate(logits, lambda: optimiser.step(recipe.training.learning_rate), 7)


if __name__ == "__main__":
    cases = [case.split(":") for case in sys.argv[1:] or ("bvlc_alexnet:227x227", "alexnet:227x227")]
    cases = [(name, tuple(map(int, size.split("x")))) for name, size in cases]
    # The plain ones go first, because mammolab tunes the process's allocator.
    theirs = [plain(*case) for case in cases]
    print("| Network | mammolab | Plain PyTorch |")
    for case, other in zip(cases, theirs, strict=True):
        speed = ours(*case)
        print(f"| {case[0]} | {speed:.0f} | {other:.0f} ({speed / other:.1f}x) |")
