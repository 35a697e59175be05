"""Grad-CAM: where in its input a network finds evidence."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mammolab.networks.catalogue import NetworkFunction
from mammolab.networks.classifier import Classifier
from mammolab.networks.shortened import Shortened, as_map
from mammolab.settings.recipe import Recipe
from mammolab.settings.study import Compute
from mammolab.training.batches import Batches
from mammolab.training.device import computing_on
from mammolab.training.ensemble import Ensemble
from mammolab.training.frozen import front_output, logits_from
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
        for number, images in enumerate(Batches(samples, recipe.preprocessing.shape, device).in_order(size)):
            own = classes[number * size : (number + 1) * size]
            maps = [one.flip(axes) for axes in ensemble.flips for one in _by_member(ensemble, images.flip(axes), own)]
            parts.append(torch.cat(maps, 1).mean(1).cpu().numpy())
    return np.maximum(np.concatenate(parts), 0)


def _by_member(ensemble: Ensemble, images: Tensor, classes: Sequence[int]) -> Iterator[Tensor]:
    # A shortened network's last map is in its head, so its published layers need no gradient.
    depth, values = int(isinstance(ensemble.members[0].body, Shortened)), None
    for member in ensemble.members:
        if values is None or not ensemble.shared_depth:
            with inference():
                values = front_output(member, depth, images)
        yield _evidence(member, depth, values, classes)


def _evidence(member: Classifier, depth: int, front: Tensor, classes: Sequence[int]) -> Tensor:
    """(batch, 1, rows, columns), from the output of the member's first `depth` steps."""
    body, last = member.body, list[Tensor]()
    # A transformer's last block may hand only its class token to the head, so the block before is taken.
    has_tokens = all(hasattr(body, part) for part in ("num_prefix_tokens", "blocks", "patch_embed"))

    def remember(_module: nn.Module, _inputs: object, output: object) -> None:
        if isinstance(output, Tensor) and (has_tokens or output.ndim == 4) and min(as_map(body, output).shape[2:]) > 1:
            last[:] = [output]

    with ExitStack() as hooks, torch.enable_grad():
        for module in [body.get_submodule("blocks")[-2]] if has_tokens else body.modules():  # type: ignore[index]
            hooks.enter_context(module.register_forward_hook(remember))
        logits, rows = logits_from(member, depth, front.requires_grad_()), range(len(front))
        wanted = logits[:, 0] if logits.shape[1] == 1 else logits[rows, list(classes)] - logits.mean(1)
        gradient = torch.autograd.grad(wanted.sum(), last, allow_unused=True)[0] if last else None
    if gradient is None:
        return front.new_zeros((len(front), 1, 1, 1))
    # Place by place. After global mean pooling that is Grad-CAM itself, and for other heads it stays faithful.
    values = last[0] - body.head.linear.bias[:, None, None] if isinstance(body, Shortened) else last[0]
    return as_map(body, gradient * values).detach().sum(1, keepdim=True)
