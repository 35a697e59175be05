"""Grad-CAM: where in its input a network finds evidence."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mammolab.networks.catalogue import NetworkFunction
from mammolab.networks.classifier import Classifier, trained_classifier
from mammolab.settings.recipe import Recipe
from mammolab.settings.study import Compute
from mammolab.training.batches import Batches
from mammolab.training.device import computing_on
from mammolab.training.job import Sample

_BATCH = 4


def evidence_maps(
    recipe: Recipe,
    class_count: int,
    weights: Sequence[Path],
    samples: Sequence[Sample],
    classes: Sequence[int],
    compute: Compute,
    function: NetworkFunction | None,
) -> np.ndarray:
    """(samples, rows, columns), as coarse as the last feature map: the members' mean evidence for `classes`.

    A network that has no feature map gives one cell.
    """
    with computing_on(compute) as device:
        total: np.ndarray | int = 0
        size = min(_BATCH, recipe.training.batch_size)
        for file in weights:
            classifier, parts = trained_classifier(recipe, class_count, function, file).to(device), []
            for start in range(0, len(samples), size):
                batch = Batches(samples[start : start + size], recipe.preprocessing.shape, device)
                parts.append(_evidence(classifier, next(batch.in_order(size)), classes[start : start + size]))
            total = total + np.concatenate(parts)
    return np.maximum(total / len(weights), 0)


def _evidence(classifier: Classifier, images: Tensor, classes: Sequence[int]) -> np.ndarray:
    body, last = classifier.body, list[Tensor]()
    prefix = getattr(body, "num_prefix_tokens", None)
    # A transformer's last block may hand only its class token to the head, so the block before is taken.
    has_tokens = prefix is not None and hasattr(body, "blocks") and hasattr(body, "patch_embed")

    def as_map(values: Tensor) -> Tensor:
        if has_tokens:
            return values[:, prefix:].unflatten(1, body.patch_embed.grid_size).movedim(3, 1)  # type: ignore[union-attr]
        return values.movedim(3, 1) if getattr(body, "output_fmt", "") == "NHWC" else values

    def remember(_module: nn.Module, _inputs: object, output: object) -> None:
        if isinstance(output, Tensor) and (has_tokens or output.ndim == 4) and min(as_map(output).shape[2:]) > 1:
            last[:] = [output]

    with ExitStack() as hooks, torch.enable_grad():
        for module in [body.get_submodule("blocks")[-2]] if has_tokens else body.modules():  # type: ignore[index]
            hooks.enter_context(module.register_forward_hook(remember))
        logits = classifier(images.requires_grad_())
        rows = range(len(images))
        wanted = logits[:, 0] if logits.shape[1] == 1 else logits[rows, list(classes)] - logits.mean(1)
        gradient = torch.autograd.grad(wanted.sum(), last, allow_unused=True)[0] if last else None
    if gradient is None:
        return np.zeros((len(images), 1, 1), np.float32)
    # Place by place. After global mean pooling that is Grad-CAM itself, and for other heads it stays faithful.
    return as_map(gradient * last[0].detach()).sum(1).cpu().numpy()
