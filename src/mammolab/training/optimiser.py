"""The optimiser and its learning rate at each step."""

import math

import torch

from mammolab.networks.classifier import Classifier
from mammolab.settings.training import Training


def make_optimiser(network: Classifier, settings: Training) -> torch.optim.Optimizer:
    """Biases and normalisation layers do not decay. A group's `rate` multiplies the learning rate."""
    learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
    groups = [
        {"params": [one for one in learning if one.ndim > 1], "weight_decay": settings.weight_decay, "rate": 1.0},
        {"params": [one for one in learning if one.ndim <= 1], "weight_decay": 0.0, "rate": network.bias_rate},
    ]
    if settings.optimiser == "sgd":
        return torch.optim.SGD(groups, lr=settings.learning_rate, momentum=settings.momentum, fused=True)
    return torch.optim.AdamW(groups, lr=settings.learning_rate, betas=(settings.momentum, 0.999), fused=True)


def learning_rate(settings: Training, step: int, steps: int) -> float:
    """For step 0, 1, ... of `steps`."""
    warming = min(1.0, (step + 1) / max(settings.warmup * steps, 1))
    decay = {
        "cosine": (1 + math.cos(math.pi * step / steps)) / 2,
        "step": 0.1 ** (step // settings.step_iterations),
        "constant": 1.0,
    }
    return settings.learning_rate * warming * decay[settings.schedule]
