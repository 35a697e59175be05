"""Every kind of network, behind one record."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass

from torch import nn

from mammolab.networks.alexnet import IMAGENET_SPREAD, bvlc_alexnet, torchvision_alexnet
from mammolab.networks.lesion_cnn import lesion_cnn
from mammolab.networks.shortened import Shortened
from mammolab.settings.errors import StudyError
from mammolab.settings.lesion_cnn import LesionCnn
from mammolab.settings.recipe import Recipe, is_users_own

NetworkFunction = Callable[[int], nn.Module]
"""A user's own network: given the number of outputs, a module that maps (batch, 3, rows, columns) to logits."""

BVLC_ALEXNET, ALEXNET = "bvlc_alexnet", "alexnet"
_ALEXNETS = BVLC_ALEXNET, ALEXNET
_CAFFE_MEAN = (104 / 255, 117 / 255, 123 / 255)
_TIMM_NAMES = {"resnet152": "resnet152.tv_in1k"}  # the original recipe's weights, not timm's default


@dataclass(frozen=True)
class Backbone:
    body: nn.Module
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    spread: tuple[float, ...] = (0.229, 0.224, 0.225)
    """With `mean`, what its published weights expect of pixels in 0–1."""
    takes_grey: bool = False
    bias_rate: float = 1
    """The biases' learning rate, as a multiple of the weights'."""


def build_backbone(recipe: Recipe, outputs: int, function: NetworkFunction | None) -> Backbone:
    """With random weights. It downloads nothing, and imports nothing that the recipe names."""
    network, preprocessing = recipe.network, recipe.preprocessing
    if recipe.head.after and (isinstance(network, LesionCnn) or is_users_own(network) or network in _ALEXNETS):
        raise StudyError("head.after is for timm's networks; this one has a head of its own.")
    if isinstance(network, LesionCnn):
        body = lesion_cnn(network, channels=preprocessing.channels, shape=preprocessing.shape, outputs=outputs)
        return Backbone(body, (0.5,), (IMAGENET_SPREAD,), takes_grey=True)
    if is_users_own(network):
        assert function is not None
        if not isinstance(own := function(outputs), nn.Module):
            raise StudyError(f"{network} must return a torch.nn.Module, but returned {type(own).__name__}.")
        return Backbone(own)
    if network == BVLC_ALEXNET:
        return Backbone(bvlc_alexnet(outputs), _CAFFE_MEAN, (IMAGENET_SPREAD,), takes_grey=True, bias_rate=2)
    if network == ALEXNET:
        return Backbone(torchvision_alexnet(outputs), takes_grey=True)
    import timm

    card = timm_card(network)
    size = {"img_size": preprocessing.shape} if card.get("fixed_input_size") else {}
    model = timm.create_model(_TIMM_NAMES.get(network, network), num_classes=outputs, **size)  # type: ignore[arg-type]
    if recipe.head.after:
        model = Shortened(model, recipe.head, preprocessing.shape, outputs)
    return Backbone(model, card.get("mean", Backbone.mean), card.get("std", Backbone.spread))


def timm_card(network: str) -> dict:
    """What timm knows of a network's published weights."""
    import timm

    if not timm.is_model(network):
        close = difflib.get_close_matches(network, [*_ALEXNETS, *timm.list_models()])
        raise StudyError(
            f'There is no network "{network}". Use {BVLC_ALEXNET}, {ALEXNET}, a timm model or module:function.'
            + (f" Close names: {', '.join(close)}." if close else "")
        )
    try:
        card = timm.models.get_pretrained_cfg(_TIMM_NAMES.get(network, network))
    except RuntimeError as error:
        raise StudyError(f'Network "{network}": {error}') from None
    return card.to_dict() if card else {}
