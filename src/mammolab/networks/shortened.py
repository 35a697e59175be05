"""A published network cut off after one of its layers, with a head that scores each place.

The middle layers of a network that learnt from photographs describe margins and texture, and suit mammograms
better than the last ones, which describe objects.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from mammolab.settings.errors import StudyError, did_you_mean
from mammolab.settings.head import Head

_SHARPNESS = 2
"""Of log-sum-exp: at 0 it would be the mean, and at infinity the maximum."""
_LEAST_SPREAD = 0.1
"""As a share of the median channel's, so that one that is nearly silent is not blown up."""


class Shortened(nn.Module):
    def __init__(self, whole: nn.Module, settings: Head, shape: tuple[int, int], outputs: int) -> None:
        super().__init__()
        self.backbone = _Features(whole, settings.after)
        try:
            with torch.no_grad():
                channels = self.backbone.eval()(torch.zeros(1, 3, *shape)).shape[1]
        except (RuntimeError, AssertionError, ValueError, TypeError, AttributeError, IndexError) as error:
            raise StudyError(f'head.after: the network gives no feature map at "{settings.after}": {error}') from None
        self.backbone.train()
        self.head = _PlaceScores(channels, outputs)
        self.pooling = _LogSumExp() if settings.pooling == "log-sum-exp" else _Mean()

    def forward(self, images: Tensor) -> Tensor:
        return self.pooling(self.head(self.backbone(images)))

    def fit(self, images: Iterable[Tensor]) -> None:
        """Measures each channel, before any learning."""
        features = torch.cat([self.backbone.eval()(batch).detach() for batch in images])
        self.head.centre.copy_(features.mean((0, 2, 3)))
        spread = features.std((0, 2, 3))
        self.head.spread.copy_(spread.clamp(min=_LEAST_SPREAD * spread.median().item() + 1e-12))


def published_part(body: nn.Module) -> nn.Module:
    """The network whose layers have the names that their makers gave them."""
    return body.backbone.network if isinstance(body, Shortened) else body


def as_map(network: nn.Module, features: Tensor) -> Tensor:
    """(batch, channels, rows, columns), however the network lays its features out."""
    if features.ndim == 3:
        tokens = features[:, getattr(network, "num_prefix_tokens", 0) :]
        return tokens.unflatten(1, network.patch_embed.grid_size).movedim(3, 1)  # type: ignore[union-attr]
    return features.movedim(3, 1) if getattr(network, "output_fmt", "") == "NHWC" else features


class _Features(nn.Module):
    def __init__(self, network: nn.Module, after: str) -> None:
        super().__init__()
        if after not in (ends := _possible_ends(network)):
            raise StudyError(
                f'head.after: the network cannot end at "{after}". It can end at {", ".join(ends)}.'
                + did_you_mean(after, ends)
            )
        self.network, self.removed = network, _remove_after(network, after)

    def forward(self, images: Tensor) -> Tensor:
        return as_map(self.network, self.network.forward_features(images))  # type: ignore[operator]


def _possible_ends(network: nn.Module) -> list[str]:
    """Its own parts up to its head, and the blocks in its lists. The inside of a block may have a path around it."""
    heads, ends = network.get_classifier(), []  # type: ignore[operator]
    heads = set(heads) if isinstance(heads, tuple) else {heads}
    for name, part in network.named_children():
        if heads.isdisjoint(part.modules()) and list(part.parameters()):
            ends.append(name)
            steps = set(part.children()) if isinstance(part, nn.Sequential) else set()
            for inner, layer in part.named_modules(prefix=name):
                is_block = inner.rpartition(".")[2].isdigit() and list(layer.children())
                ends += [inner] if is_block or (layer in steps and list(layer.parameters())) else []
    return ends


def _remove_after(network: nn.Module, layer: str) -> tuple[str, ...]:
    """Gives the names of what is gone."""
    removed, parts = [], layer.split(".")
    for depth, part in enumerate(parts):
        parent = network.get_submodule(".".join(parts[:depth]))
        names = [name for name, _ in parent.named_children()]
        for name in names[names.index(part) + 1 :]:
            removed.append(".".join([*parts[:depth], name]))
            if isinstance(parent, nn.Sequential | nn.ModuleList):
                delattr(parent, name)
            else:
                setattr(parent, name, nn.Identity())
    return tuple(removed)


class _PlaceScores(nn.Module):
    """Channels are standardised first, since inside a network their sizes differ widely."""

    centre: Tensor
    spread: Tensor

    def __init__(self, channels: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(channels, outputs)
        self.register_buffer("centre", torch.zeros(channels))
        self.register_buffer("spread", torch.ones(channels))

    def forward(self, features: Tensor) -> Tensor:
        # Folded into the weights, the standardising costs no pass over the features.
        weight = self.linear.weight / self.spread
        with torch.autocast(features.device.type, enabled=False):
            scores = functional.linear(features.movedim(1, 3).float(), weight, self.linear.bias - weight @ self.centre)
        return scores.movedim(3, 1)


class _Mean(nn.Module):
    def forward(self, scores: Tensor) -> Tensor:
        return scores.mean((2, 3))


class _LogSumExp(nn.Module):
    """A soft maximum: one suspicious place is enough, however much normal tissue lies around it."""

    def forward(self, scores: Tensor) -> Tensor:
        places = scores.flatten(2)
        return ((_SHARPNESS * places).logsumexp(2) - math.log(places.shape[2])) / _SHARPNESS
