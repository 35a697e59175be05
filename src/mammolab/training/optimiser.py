"""The optimiser and its learning rate at each step."""

import math

import torch

from mammolab.networks.classifier import Classifier
from mammolab.settings.training import Training


class Optimiser:
    """Biases and normalisation layers do not decay. Muon takes only the convolutions, and AdamW the rest."""

    def __init__(self, network: Classifier, settings: Training) -> None:
        learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self._kernels = [one for one in learning if one.ndim == 4 and settings.optimiser == "muon"]
        weights = [one for one in learning if one.ndim > 1 and not (self._kernels and one.ndim == 4)]
        groups = [
            {"params": weights, "weight_decay": settings.weight_decay},
            {"params": [one for one in learning if one.ndim <= 1], "weight_decay": 0.0, "rate": network.bias_rate},
        ]
        self._parts: list[torch.optim.Optimizer] = [
            torch.optim.SGD(groups, momentum=settings.momentum, fused=True)
            if settings.optimiser == "sgd"
            else torch.optim.AdamW(groups, betas=(settings.momentum, 0.999), fused=True)
        ]
        self._matrices = [_as_matrix(kernel) for kernel in self._kernels]
        if self._kernels:
            self._parts.append(
                torch.optim.Muon(self._matrices, weight_decay=settings.weight_decay, adjust_lr_fn="match_rms_adamw")
            )

    def step(self, learning_rate: float) -> None:
        """Uses the gradients up."""
        for kernel, matrix in zip(self._kernels, self._matrices, strict=True):
            matrix.grad, kernel.grad = None if kernel.grad is None else _as_matrix(kernel.grad), None
        for part in self._parts:
            for group in part.param_groups:
                group["lr"] = group.get("rate", 1) * learning_rate
            part.step()
            part.zero_grad()

    def state_dict(self) -> list[dict]:
        return [part.state_dict() for part in self._parts]

    def load_state_dict(self, saved: list[dict]) -> None:
        for part, state in zip(self._parts, saved, strict=True):
            part.load_state_dict(state)


def _as_matrix(kernels: torch.Tensor) -> torch.Tensor:
    """A view with one row a kernel, in either memory layout. torch's Muon takes only matrices."""
    length = kernels[0].numel()
    return kernels.detach().as_strided((len(kernels), length), (length, 1))


def learning_rate(settings: Training, step: int, steps: int) -> float:
    """For step 0, 1, ... of `steps`."""
    warming = min(1.0, (step + 1) / max(settings.warmup * steps, 1))
    decay = {
        "cosine": (1 + math.cos(math.pi * step / steps)) / 2,
        "step": 0.1 ** (step // settings.step_iterations),
        "constant": 1.0,
    }
    return settings.learning_rate * warming * decay[settings.schedule]
