"""The first step of every classifier: bringing grey values to a range that a network can learn from."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from mammolab.settings.preprocessing import Preprocessing

_LEAST_SPREAD = 1e-3
_CACHED_PIXELS = 1 << 18


def normalisation(settings: Preprocessing, mean: tuple[float, ...], spread: tuple[float, ...]) -> "Normalisation":
    """`mean` and `spread` are what the network's published weights expect, by channel."""
    if settings.normalisation == "weights":
        return Affine(*(torch.tensor(values)[:, None, None] for values in (mean, spread)))
    if settings.normalisation == "mean-image":
        return ByMeanImage(torch.zeros(settings.channels, *settings.shape), torch.tensor(spread).mean())
    if settings.normalisation == "detail":
        return Detail(settings.shape)
    return ByImage() if settings.normalisation == "image" else ByCohort(torch.zeros(()), torch.ones(()))


class Normalisation(nn.Module):
    def fit(self, training_batches: Iterable[Tensor]) -> None:
        """Take what is needed from the training rows."""


class Affine(Normalisation):
    centre: Tensor
    spread: Tensor

    def __init__(self, centre: Tensor, spread: Tensor) -> None:
        super().__init__()
        self.register_buffer("centre", centre)
        self.register_buffer("spread", spread)

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.centre) / self.spread


class ByMeanImage(Affine):
    def fit(self, training_batches: Iterable[Tensor]) -> None:
        total, count = torch.zeros_like(self.centre), 0
        for batch in training_batches:
            total, count = total + batch.sum(0), count + len(batch)
        self.centre.copy_(total / count)


class ByCohort(Affine):
    def fit(self, training_batches: Iterable[Tensor]) -> None:
        moments = [torch.stack([one.mean((1, 2, 3)), one.square().mean((1, 2, 3))]) for one in training_batches]
        mean, mean_square = torch.cat(moments, 1).mean(1)
        self.centre.copy_(mean)
        self.spread.copy_((mean_square - mean**2).clamp(min=_LEAST_SPREAD**2).sqrt())


class ByImage(Normalisation):
    def forward(self, images: Tensor) -> Tensor:
        centred = images - images.mean((2, 3), keepdim=True)
        return centred / (centred.square().mean((2, 3), keepdim=True).sqrt() + _LEAST_SPREAD)


class Detail(Normalisation):
    """Takes away each image's smooth background, and evens out the contrast of what is left.

    The slow changes in a mammogram are far stronger than the margins and spicules that tell masses apart,
    and a network that starts from random weights learns little until they are gone.
    """

    def __init__(self, shape: tuple[int, int]) -> None:
        super().__init__()
        self.background, self.neighbourhood = _Blur(shape, 0.03), _Blur(shape, 0.08)

    def forward(self, images: Tensor) -> Tensor:
        if images.device.type != "cpu" or torch.compiler.is_compiling():
            return self._detail(images)
        # A few at a time stay in the CPU's cache through all the steps.
        return torch.cat([self._detail(part) for part in images.split(max(1, _CACHED_PIXELS // images[0].numel()))])

    def _detail(self, images: Tensor) -> Tensor:
        detail = images - self.background.spread(self.background.gather(images))
        contrast = self.neighbourhood.gather(detail * detail).sqrt() + 2 * _LEAST_SPREAD
        return detail / self.neighbourhood.spread(contrast)


class _Blur(nn.Module):
    """A Gaussian whose standard deviation is `width` of the side.

    It is done as two narrower ones by way of a coarse grid, which is a fraction of the work.
    """

    def __init__(self, shape: tuple[int, int], width: float) -> None:
        super().__init__()
        grid = torch.linspace(0, 1, round(1.0 / width))
        for axis, side in zip(("rows", "columns"), shape, strict=True):
            closeness = -(((grid[:, None] - torch.linspace(0, 1, side)) / width) ** 2)
            for name, weights in (("gather", closeness.softmax(1)), ("spread", closeness.softmax(0))):
                # The far tail would be denormal numbers, which a CPU multiplies slowly.
                self.register_buffer(f"{name}_{axis}", weights * (weights > 1e-9), persistent=False)

    def gather(self, images: Tensor) -> Tensor:
        return self.get_buffer("gather_rows") @ images @ self.get_buffer("gather_columns").T

    def spread(self, coarse: Tensor) -> Tensor:
        return self.get_buffer("spread_rows").T @ (coarse @ self.get_buffer("spread_columns"))
