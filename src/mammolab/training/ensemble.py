"""A model's members as one network, for scoring."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self, cast

import torch
from torch import Tensor, nn

from mammolab.networks.catalogue import NetworkFunction
from mammolab.networks.classifier import Classifier, random_images, trained_classifier
from mammolab.settings.recipe import Recipe
from mammolab.training.augmentation import flips_if
from mammolab.training.frozen import front_output, front_state, frozen_depth, logits_from


class Ensemble(nn.Module):
    """Maps images to (batch, members, outputs) logits. Frozen layers that all members have alike run once."""

    def __init__(self, members: Sequence[Classifier], recipe: Recipe, shared_depth: int = 0) -> None:
        super().__init__()
        self.members = cast(list[Classifier], nn.ModuleList(members))
        self.flips = flips_if(recipe.head.average_flips)
        self.shared_depth = shared_depth
        self.eval()

    @classmethod
    def load(cls, recipe: Recipe, classes: int, function: NetworkFunction | None, weights: Sequence[Path]) -> Self:
        members = [trained_classifier(recipe, classes, function, file) for file in weights]
        return cls(members, recipe, _shared_depth(members, recipe))

    def forward(self, images: Tensor) -> Tensor:
        views = (images.flip(axes) if axes else images for axes in self.flips)
        return self.from_shared(front_output(self.members[0], self.shared_depth, view) for view in views)

    def from_shared(self, views: Iterable[Tensor]) -> Tensor:
        """From the shared layers' output for each of the flips."""
        logits = [
            torch.stack([logits_from(one, self.shared_depth, values) for one in self.members], 1) for values in views
        ]
        return torch.stack(logits).mean(0)


def _shared_depth(members: Sequence[Classifier], recipe: Recipe) -> int:
    if len(members) == 1 or not recipe.freeze:
        return 0
    with torch.random.fork_rng(devices=[]):
        depth = frozen_depth(members[0], random_images(recipe, 1))
    first, *others = (front_state(member, depth) for member in members)
    return depth if all(all(map(torch.equal, first, other)) for other in others) else 0
