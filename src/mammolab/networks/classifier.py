"""A network with the normalisation of its input, so that the two are saved and used together."""

import copy
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Self

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from mammolab.networks.catalogue import NetworkFunction, build_backbone
from mammolab.networks.normalisation import normalisation
from mammolab.networks.shortened import Shortened, published_part
from mammolab.networks.weights import head_names, load_all_but_head, read_weights
from mammolab.settings.errors import ModelError, StudyError, did_you_mean
from mammolab.settings.recipe import Recipe


class Classifier(nn.Module):
    """Maps (batch, views, rows, columns) in 0–1 to logits: one for two classes, else one a class."""

    def __init__(self, recipe: Recipe, classes: int, function: NetworkFunction | None = None) -> None:
        super().__init__()
        backbone = build_backbone(recipe, 1 if classes == 2 else classes, function)
        self.normalisation = normalisation(recipe.preprocessing, backbone.mean, backbone.spread)
        self.body, self.bias_rate, self._takes_grey = backbone.body, backbone.bias_rate, backbone.takes_grey
        if isinstance(recipe.network, str) and function is None:
            self.body.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._channels_last = function is None  # a user's network may use view(), which needs the usual layout
        self._frozen = [layer for pattern in recipe.freeze for layer in self._layers(pattern)]
        for layer in self._frozen:
            layer.requires_grad_(False)
        if recipe.training.batch_norm == "fixed":
            self._frozen += [one for one in self.body.modules() if isinstance(one, nn.modules.batchnorm._BatchNorm)]

    def forward(self, images: Tensor) -> Tensor:
        return self.body(self.network_input(images)).float()

    def network_input(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):  # bfloat16 would round faint detail away
            images = self.normalisation(images)
        if not self._takes_grey:
            images = images.expand(-1, 3, -1, -1)
        if not self._channels_last:
            return images.contiguous()
        return torch.empty_like(images, memory_format=torch.channels_last).copy_(images)

    def train(self, mode: bool = True) -> Self:
        """Frozen layers always run as in use: without dropout, and with their statistics fixed."""
        super().train(mode)
        for layer in self._frozen:
            layer.eval()
        return self

    def start_from(self, weights: Path) -> None:
        """Take everything but the head, which starts anew from torch's random state."""
        load_all_but_head(self.body, read_weights(weights), weights)
        for name in head_names(self.body):
            for parameter in self.body.get_submodule(name).parameters():
                nn.init.normal_(parameter, std=0.01) if parameter.ndim > 1 else nn.init.zeros_(parameter)

    def _layers(self, name: str) -> list[nn.Module]:
        """A * in the name stands for anything."""
        layers = {known: one for known, one in published_part(self.body).named_modules() if list(one.parameters())}
        found = [layer for known, layer in layers.items() if name and fnmatchcase(known, name)]
        if not found:
            outer = [known for known in layers if known and known.count(".") <= max(name.count("."), len(layers) > 99)]
            cut = " up to head.after" * isinstance(self.body, Shortened)
            raise StudyError(
                f'freeze: the network has no layer "{name}"{cut}. Its layers are {", ".join(outer)}.'
                + did_you_mean(name, layers)
            )
        return found


def blank_classifier(recipe: Recipe, classes: int, function: NetworkFunction | None) -> Classifier:
    """For weights to be loaded into. Copying one takes a fraction of the time that drawing its own does."""
    return copy.deepcopy(_template(recipe, classes, function))


def trained_classifier(recipe: Recipe, classes: int, function: NetworkFunction | None, weights: Path) -> Classifier:
    classifier = blank_classifier(recipe, classes, function)
    try:
        classifier.load_state_dict(safetensors.torch.load_file(weights))
    except RuntimeError as error:
        raise ModelError(
            f"{weights} does not fit the network as it is built here. Use the function, or the libraries, "
            f"that model.json names. {str(error)[:300]}"
        ) from None
    return classifier.eval()


@lru_cache(maxsize=1)
def _template(recipe: Recipe, classes: int, function: NetworkFunction | None) -> Classifier:
    with torch.random.fork_rng(devices=[]):
        return Classifier(recipe, classes, function)


def random_images(recipe: Recipe, count: int) -> Tensor:
    return torch.rand(count, recipe.preprocessing.channels, *recipe.preprocessing.shape)


def loss_of(logits: Tensor, truth: Tensor) -> Tensor:
    if logits.shape[1] == 1:
        return functional.binary_cross_entropy_with_logits(logits[:, 0], truth.float())
    return functional.cross_entropy(logits, truth)


def probabilities(logits: Tensor) -> Tensor:
    """Classes on the last axis, in double precision so that confident scores do not tie at 1."""
    logits = logits.cpu().double()
    return (torch.cat([torch.zeros_like(logits), logits], -1) if logits.shape[-1] == 1 else logits).softmax(-1)
