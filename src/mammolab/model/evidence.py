"""Grad-CAM: where in its input a network finds evidence."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mammolab.networks.catalogue import NetworkFunction
from mammolab.networks.classifier import Classifier
from mammolab.settings.recipe import Recipe
from mammolab.settings.study import Compute
from mammolab.training.batches import Batches
from mammolab.training.device import computing_on
from mammolab.training.ensemble import Ensemble
from mammolab.training.inference import inference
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
        ensemble = Ensemble.load(recipe, class_count, function, weights).to(device)
        size, parts = min(_BATCH, recipe.training.batch_size), []
        for start in range(0, len(samples), size):
            images = next(Batches(samples[start : start + size], recipe.preprocessing.shape, device).in_order(size))
            maps = []
            for axes in ensemble.flips:
                with inference():
                    shared = ensemble.shared(images.flip(axes))
                for member in ensemble.members:
                    maps.append(_evidence(ensemble, member, shared, classes[start : start + size]).flip(axes))
            parts.append(torch.cat(maps, 1).mean(1).cpu().numpy())
    return np.maximum(np.concatenate(parts), 0)


def _evidence(ensemble: Ensemble, member: Classifier, shared: Tensor, classes: Sequence[int]) -> Tensor:
    """(batch, 1, rows, columns)."""
    body, last = member.body, list[Tensor]()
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
        if ensemble.shared_depth:
            remember(body, None, shared)
        logits, rows = ensemble.rest(member, shared.requires_grad_()), range(len(shared))
        wanted = logits[:, 0] if logits.shape[1] == 1 else logits[rows, list(classes)] - logits.mean(1)
        gradient = torch.autograd.grad(wanted.sum(), last, allow_unused=True)[0] if last else None
    if gradient is None:
        return shared.new_zeros((len(shared), 1, 1, 1))
    # Place by place. After global mean pooling that is Grad-CAM itself, and for other heads it stays faithful.
    return as_map(gradient * last[0].detach()).sum(1, keepdim=True)
