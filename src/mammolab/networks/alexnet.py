"""The two AlexNets, Caffe's and torchvision's. Their weights do not interchange."""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional

IMAGENET_SPREAD = 0.225
"""Of pixel values in 0–1."""


class GreyConvolution(nn.Conv2d):
    """On one channel that stands for three equal ones, it does a third of the work for the same result."""

    def forward(self, images: Tensor) -> Tensor:
        weight = self.weight.sum(1, keepdim=True) if images.shape[1] == 1 else self.weight
        return self._conv_forward(images, weight, self.bias)


class LocalResponseNorm(nn.Module):
    """Caffe's, over 5 channels. torch's own is many times slower than this product with a band matrix."""

    band: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        near = (torch.arange(channels)[:, None] - torch.arange(channels)).abs() <= 2
        self.register_buffer("band", near * (1e-4 / 5), persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        values = maps.permute(0, 2, 3, 1)
        return _Normalised.apply(values, self.band.to(maps.dtype)).permute(0, 3, 1, 2)


class _Normalised(torch.autograd.Function):
    """x / (1 + x² @ band) ** 0.75. Written out, its gradient takes half the passes over memory."""

    @staticmethod
    def forward(ctx: torch.autograd.function.FunctionCtx, values: Tensor, band: Tensor) -> Tensor:
        scale = ((values * values) @ band).add_(1)
        root = scale.rsqrt()
        factor = root.sqrt().mul_(root)
        ctx.save_for_backward(values, band, scale, factor)
        return values * factor

    @staticmethod
    def backward(ctx: torch.autograd.function.FunctionCtx, *gradients: Tensor) -> tuple[Tensor, None]:
        values, band, scale, factor = ctx.saved_tensors  # type: ignore[attr-defined]
        direct = gradients[0] * factor
        return direct.addcmul_(values, (direct * values).div_(scale) @ band, value=-1.5), None


class _ToCaffeRange(nn.Module):
    """From the usual unit spread to Caffe's 0–255, less the mean."""

    def forward(self, images: Tensor) -> Tensor:
        return images * (255 * IMAGENET_SPREAD)


class _SixBySix(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return (maps if maps.shape[2:] == (6, 6) else functional.adaptive_avg_pool2d(maps, 6)).flatten(1)


def bvlc_alexnet(outputs: int) -> nn.Sequential:
    network = nn.Sequential(
        OrderedDict(
            range=_ToCaffeRange(),
            conv1=GreyConvolution(3, 96, 11, stride=4),
            relu1=nn.ReLU(inplace=True),
            norm1=LocalResponseNorm(96),
            pool1=nn.MaxPool2d(3, 2, ceil_mode=True),
            conv2=nn.Conv2d(96, 256, 5, padding=2, groups=2),
            relu2=nn.ReLU(inplace=True),
            norm2=LocalResponseNorm(256),
            pool2=nn.MaxPool2d(3, 2, ceil_mode=True),
            conv3=nn.Conv2d(256, 384, 3, padding=1),
            relu3=nn.ReLU(inplace=True),
            conv4=nn.Conv2d(384, 384, 3, padding=1, groups=2),
            relu4=nn.ReLU(inplace=True),
            conv5=nn.Conv2d(384, 256, 3, padding=1, groups=2),
            pool5=nn.MaxPool2d(3, 2, ceil_mode=True),
            relu5=nn.ReLU(),
            flatten=_SixBySix(),
            fc6=nn.Linear(256 * 6 * 6, 4096),
            relu6=nn.ReLU(inplace=True),
            drop6=nn.Dropout(),
            fc7=nn.Linear(4096, 4096),
            relu7=nn.ReLU(inplace=True),
            drop7=nn.Dropout(),
            fc8=nn.Linear(4096, outputs),
        )
    )
    for name, layer in network.named_children():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            assert layer.bias is not None
            nn.init.normal_(layer.weight, std=0.005 if name in ("fc6", "fc7") else 0.01)
            nn.init.constant_(layer.bias, 0 if name in ("conv1", "conv3", "fc8") else 0.1)
    return network


def torchvision_alexnet(outputs: int) -> nn.Sequential:
    """With Caffe's names for the layers, and pooling before ReLU, which gives the same result sooner."""
    return nn.Sequential(
        OrderedDict(
            conv1=GreyConvolution(3, 64, 11, stride=4, padding=2),
            pool1=nn.MaxPool2d(3, 2),
            relu1=nn.ReLU(),
            conv2=nn.Conv2d(64, 192, 5, padding=2),
            pool2=nn.MaxPool2d(3, 2),
            relu2=nn.ReLU(),
            conv3=nn.Conv2d(192, 384, 3, padding=1),
            relu3=nn.ReLU(inplace=True),
            conv4=nn.Conv2d(384, 256, 3, padding=1),
            relu4=nn.ReLU(inplace=True),
            conv5=nn.Conv2d(256, 256, 3, padding=1),
            pool5=nn.MaxPool2d(3, 2),
            relu5=nn.ReLU(),
            flatten=_SixBySix(),
            drop5=nn.Dropout(),
            fc6=nn.Linear(256 * 6 * 6, 4096),
            relu6=nn.ReLU(inplace=True),
            drop6=nn.Dropout(),
            fc7=nn.Linear(4096, 4096),
            relu7=nn.ReLU(inplace=True),
            fc8=nn.Linear(4096, outputs),
        )
    )
