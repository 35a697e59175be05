"""Convolution, max pooling, ReLU and dropout as one operation.

On a CPU the forward pass pools in registers, so the convolution's large output never exists. After pooling, one
position in each window has a gradient, so the backward pass visits only those. Other devices use the plain operators.
"""

from typing import Any

import numba
import torch
from torch import Tensor
from torch.nn import functional

from mammolab.networks.fused_forward import convolve_and_pool
from mammolab.networks.sparse_backward import input_gradient, weight_gradients


def pooled_convolution(images: Tensor, weight: Tensor, bias: Tensor, *, pool: int, dropout: float) -> Tensor:
    """Map (batch, in, rows, columns) to (batch, out, pooled rows, pooled columns), without padding."""
    if images.device.type != "cpu" or torch.compiler.is_compiling():
        return plain_pooled_convolution(images, weight, bias, pool=pool, dropout=dropout)
    # Pooling and ReLU commute with a positive factor, so dropout's rescaling can go on the small weights.
    scale = 1 / (1 - dropout)
    dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
    return _Fused.apply(images.to(dtype), weight * scale, bias * scale, pool, float(dropout))


def plain_pooled_convolution(images: Tensor, weight: Tensor, bias: Tensor, *, pool: int, dropout: float) -> Tensor:
    pooled = functional.max_pool2d(functional.conv2d(images, weight, bias), pool)
    return functional.dropout(pooled.relu(), dropout, training=dropout > 0)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, weight: Tensor, bias: Tensor, pool: int, dropout: float) -> Tensor:
        _share_torch_threads()
        images, weight = _channels_last(images), _channels_last(weight.to(images.dtype))
        seed = int(torch.randint(2**32, ())) if dropout else 0
        pooled, ctx.winners = convolve_and_pool(images, weight, bias, pool, dropout, seed)
        ctx.save_for_backward(images, weight)
        ctx.pool = pool
        return pooled.movedim(3, 1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        images, weight = ctx.saved_tensors
        known = images, weight, ctx.winners, _channels_last(gradients[0]), ctx.pool
        for_weight, for_bias = weight_gradients(*known)
        for_images = input_gradient(*known).movedim(3, 1) if ctx.needs_input_grad[0] else None
        return for_images, for_weight.movedim(3, 1), for_bias, None, None


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.detach().movedim(1, 3).contiguous()


def _share_torch_threads() -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    if torch.get_num_threads() != threads:  # numba's first start resets OpenMP
        torch.set_num_threads(threads)
