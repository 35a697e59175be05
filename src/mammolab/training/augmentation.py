"""Random changes to a batch: its geometry, in one resampling, and then its grey values."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mammolab.settings.training import Augmentation

Axes = tuple[int, ...]
"""Those of a batch that are reversed."""


def flips_if(wanted: bool) -> list[Axes]:
    return [(), (2,), (3,), (2, 3)] if wanted else [()]


def draw_changes(settings: Augmentation, count: int, random: np.random.Generator) -> np.ndarray:
    """A row an image: its warp, then its gamma, contrast, sharpness and noise, each from -1 to 1."""
    warps = draw_warps(settings, count, random) if settings != Augmentation() else np.zeros((count, 2, 3))
    strengths = settings.contrast, settings.contrast, settings.sharpness, settings.noise
    greys = [random.uniform(-1, 1, count) if strength else np.zeros(count) for strength in strengths]
    return np.column_stack([warps.reshape(count, 6), *greys]).astype(np.float32)


def augment(images: Tensor, settings: Augmentation, changes: Tensor) -> Tensor:
    """`changes` are on the images' device, so nothing here waits for the host."""
    if settings == Augmentation():
        return images
    return _retouch(warp(images, changes[:, :6].unflatten(1, (2, 3))), settings, changes[:, 6:])


def _retouch(images: Tensor, settings: Augmentation, greys: Tensor) -> Tensor:
    """As another machine might have shown them. Black stays black, so a mask stays clean."""
    if not (settings.contrast or settings.sharpness or settings.noise):
        return images
    is_black, (gamma, contrast, sharpness, noise) = images == 0, greys.T[..., None, None, None]
    if settings.contrast:
        images = images ** (gamma * math.log1p(settings.contrast)).exp()
        mean = images.sum((2, 3), keepdim=True) / (~is_black).sum((2, 3), keepdim=True).clamp(min=1)
        images = mean + (images - mean) * (contrast * math.log1p(settings.contrast)).exp()
    if settings.sharpness:
        images = images + (images - _smoothed(_smoothed(images))) * (settings.sharpness * sharpness)
    if settings.noise:
        images = images + torch.randn_like(images) * (settings.noise * noise)
    return images.masked_fill(is_black, 0).clamp_(0, 1)


def _smoothed(images: Tensor) -> Tensor:
    return functional.avg_pool2d(images, 3, stride=1, padding=1, count_include_pad=False)


def draw_warps(settings: Augmentation, count: int, random: np.random.Generator) -> np.ndarray:
    """(count, 2, 3) maps from output to input (x, y, 1): the last column in half sides, the rest in pixels."""
    angle = np.radians(random.uniform(-settings.rotation, settings.rotation, count))
    shear = np.tan(np.radians(random.uniform(-settings.shear, settings.shear, count)))
    scale = (1 + settings.rescale) ** random.uniform(-1, 1, (count, 2, 1))
    if settings.flips:
        scale *= random.choice([-1, 1], (count, 2, 1))
    if settings.zoom:
        scale *= (1 + settings.zoom) ** random.uniform(-1, 1, (count, 1, 1))
    cos, sin = np.cos(angle), np.sin(angle)
    turned = np.array([[cos + shear * sin, shear * cos - sin], [sin, cos]]).transpose(2, 0, 1)
    shift = random.uniform(-2 * settings.shift, 2 * settings.shift, (count, 2, 1))
    return np.concatenate([scale * turned, shift], axis=2)


def warp(images: Tensor, warps: Tensor) -> Tensor:
    """What falls outside an image is padded from its edge."""
    return (_warp_by_opencv if images.device.type == "cpu" else _warp_by_torch)(images, warps)


def _warp_by_opencv(images: Tensor, warps: Tensor) -> Tensor:
    """Several times as fast as torch on a CPU, since it needs no grid."""
    size = np.array(images.shape[:1:-1])
    centre, linear, shift = (size - 1) / 2, warps.numpy()[:, :, :2], warps.numpy()[:, :, 2]
    maps = np.dstack([linear, centre - linear @ centre + shift * size / 2])
    flags, warped = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, torch.empty(images.shape)
    for views, outputs, one in zip(images.numpy(), warped.numpy(), maps, strict=True):
        for view, output in zip(views, outputs, strict=True):
            cv2.warpAffine(view, one, view.shape[::-1], output, flags, cv2.BORDER_REPLICATE)
    return warped


def _warp_by_torch(images: Tensor, warps: Tensor) -> Tensor:
    rows, columns = images.shape[2:]
    # grid_sample measures each axis in half sides, which would skew a rotation of an oblong image.
    maps = warps.clone()
    maps[:, 0, 1] *= rows / columns
    maps[:, 1, 0] *= columns / rows
    x, y = ((2 * torch.arange(side, device=images.device) + 1) / side - 1 for side in (columns, rows))
    across = (maps[:, None, :, 0] * x[:, None] + maps[:, None, :, 2]).flatten(1)
    down = maps[:, :, 1].repeat(1, columns)
    grid = torch.addcmul(across[:, None], y[:, None], down[:, None]).view(-1, rows, columns, 2)
    for axis, side in enumerate((columns, rows)):  # as padding_mode="border", which not every MPS release has
        grid[..., axis].clamp_(1 / side - 1, 1 - 1 / side)
    return functional.grid_sample(images, grid, align_corners=False)


def preview(pictures: np.ndarray, settings: Augmentation, seed: int) -> np.ndarray:
    """float32 (count, rows, columns), as a training batch might hold them."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        changes = torch.from_numpy(draw_changes(settings, len(pictures), np.random.default_rng(seed)))
        return augment(torch.from_numpy(pictures)[:, None], settings, changes)[:, 0].numpy()
