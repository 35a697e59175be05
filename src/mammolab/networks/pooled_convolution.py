"""Convolution, max pooling, ReLU and dropout as one operation.

After pooling, one position in each window has a gradient, and none does where ReLU or dropout gave zero.
On a CPU the backward pass therefore visits only those winners. Other devices use the plain operators.
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

# The forward pass convolves only as many images as will still be in the CPU's cache when they are pooled.
_CACHE_BYTES = 8 << 20
_SIMD_FLOATS = 16
_SAME_WIDTH_INTEGER = {torch.bfloat16: torch.int16, torch.float32: torch.int32}


def pooled_convolution(images: Tensor, weight: Tensor, bias: Tensor, *, pool: int, dropout: float) -> Tensor:
    """Map (batch, in, rows, columns) to (batch, out, pooled rows, pooled columns), without padding."""
    if images.device.type != "cpu" or torch.compiler.is_compiling():
        return plain_pooled_convolution(images, weight, bias, pool=pool, dropout=dropout)
    dropped_bytes = min(round(dropout * 256), 255)
    # Pooling and ReLU commute with a positive factor, so dropout's rescaling can go on the small weights.
    scale = 256 / (256 - dropped_bytes)
    dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
    return _SparseBackward.apply(images.to(dtype), weight * scale, bias * scale, pool, dropped_bytes)


def plain_pooled_convolution(images: Tensor, weight: Tensor, bias: Tensor, *, pool: int, dropout: float) -> Tensor:
    pooled = functional.max_pool2d(functional.conv2d(images, weight, bias), pool)
    return functional.dropout(pooled.relu(), dropout, training=dropout > 0)


class _SparseBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, weight: Tensor, bias: Tensor, pool: int, dropped: int) -> Tensor:
        _share_torch_threads()
        images = _channels_last(images).permute(0, 3, 1, 2)
        kernels = _channels_last(weight.to(images.dtype)).permute(0, 3, 1, 2)
        bias = bias.to(images.dtype)
        rows, columns = (side - weight.shape[-1] + 1 for side in images.shape[2:])
        pooled = images.new_empty(len(images), rows // pool, columns // pool, len(weight))
        winners = np.empty(pooled.shape, np.uint8)
        noise = _random_bytes(winners.shape) if dropped else np.zeros_like(winners)
        step = max(1, _CACHE_BYTES // (rows * columns * len(weight) * images.element_size()))
        for start in range(0, len(images), step):
            part = slice(start, start + step)
            maps = _channels_last(functional.conv2d(images[part], kernels, bias))
            _pool(_bits(maps), pool, noise[part], dropped, _bits(pooled[part]), winners[part])
        ctx.save_for_backward(images, weight)
        ctx.winners, ctx.pool = winners, pool
        return pooled.permute(0, 3, 1, 2)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        images, weight = ctx.saved_tensors
        outputs, inputs, size, _ = weight.shape
        pixels = _channels_last(images.detach()).float()
        patch = size * size * inputs
        kernels = functional.pad(_channels_last(weight.detach()).flatten(1), (0, -patch % _SIMD_FLOATS))
        workers = min(torch.get_num_threads(), len(images))
        for_weight = torch.zeros(workers, *kernels.shape)
        for_bias = torch.zeros(workers, outputs)
        for_images = torch.zeros_like(pixels if ctx.needs_input_grad[0] else pixels[:0])
        # Made here because torch aligns its memory to cache lines, and numba does not.
        scratch = torch.zeros(workers, 2, ctx.pool * pixels.shape[1] * size * inputs + _SIMD_FLOATS)
        gradient = _channels_last(gradients[0]).float()
        buffers = (pixels, kernels, gradient, for_weight, for_bias, for_images, scratch)
        _spread(ctx.winners, size, ctx.pool, *(buffer.numpy() for buffer in buffers))
        return (
            for_images.to(images.dtype).permute(0, 3, 1, 2) if ctx.needs_input_grad[0] else None,
            for_weight.sum(0)[:, :patch].reshape(outputs, size, size, inputs).permute(0, 3, 1, 2),
            for_bias.sum(0),
            None,
            None,
        )


def _channels_last(tensor: Tensor) -> Tensor:
    moved = tensor.permute(0, 2, 3, 1).contiguous()
    # With one channel any stride counts as contiguous, but only the standard ones get oneDNN's fast path.
    return moved.view(-1).view(moved.shape)


def _bits(tensor: Tensor) -> np.ndarray:
    """Positive floats sort as their bits do and negative ones fall below zero, so integers can be pooled."""
    return tensor.view(_SAME_WIDTH_INTEGER[tensor.dtype]).numpy()


def _random_bytes(shape: tuple[int, ...]) -> np.ndarray:
    """Seeded by torch, and many times faster than its `bernoulli_`."""
    count = int(np.prod(shape))
    raw = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(count // 8 + 1)
    return raw.view(np.uint8)[:count].reshape(shape)


def _share_torch_threads() -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    if torch.get_num_threads() != threads:  # numba's first start resets OpenMP
        torch.set_num_threads(threads)


@numba.njit(parallel=True, cache=True)
def _pool(
    maps: np.ndarray, pool: int, noise: np.ndarray, dropped: int, pooled: np.ndarray, winners: np.ndarray
) -> None:
    """Fill `pooled`, and `winners` with 1 + each maximum's place in its window, or 0 where nothing passes."""
    count, rows, columns, channels = pooled.shape
    lines = maps.reshape(count, maps.shape[1], -1)
    length = columns * pool * channels
    for task in numba.prange(count * rows):
        image, row = task // rows, task % rows
        tall = np.zeros(length, maps.dtype)
        tall_place = np.zeros(length, np.uint8)
        for down in range(pool):
            line, place = lines[image, row * pool + down], np.uint8(1 + down * pool)
            for i in range(length):
                tall_place[i] = place if line[i] > tall[i] else tall_place[i]
                tall[i] = max(line[i], tall[i])
        for column in range(columns):
            best, winner = pooled[image, row, column], winners[image, row, column]
            best[:], winner[:] = 0, 0
            for across in range(pool):
                start = np.uint64((column * pool + across) * channels)
                for c in range(np.uint64(channels)):
                    moved = np.uint8(tall_place[start + c] + across)
                    winner[c] = moved if tall[start + c] > best[c] else winner[c]
                    best[c] = max(tall[start + c], best[c])
        values, places = pooled[image, row].ravel(), winners[image, row].ravel()
        chance = noise[image, row].ravel()
        for i in range(len(values)):
            values[i] *= chance[i] >= np.uint8(dropped)
            places[i] *= chance[i] >= np.uint8(dropped)


@numba.njit(inline="always")
def _add_runs(
    total: np.ndarray,
    at: int,
    run: int,
    source: np.ndarray,
    starts: np.ndarray,
    factors: np.ndarray,
    first: int,
    last: int | np.int64,
) -> None:
    """Add `factors[n]` times the run of `source` at `starts[n]` to the run of `total` at `at`, for each n.

    Indices are unsigned because numba's support for negative ones prevents vectorisation.
    """
    to, whole = np.uint64(at), last - (last - first) % 4
    for n in range(first, whole, 4):
        a, b, c, d = starts[n], starts[n + 1], starts[n + 2], starts[n + 3]
        p, q, r, s = factors[n], factors[n + 1], factors[n + 2], factors[n + 3]
        for i in range(np.uint64(run)):
            total[to + i] += p * source[a + i] + q * source[b + i] + r * source[c + i] + s * source[d + i]
    for n in range(whole, last):
        a, p = starts[n], factors[n]
        for i in range(np.uint64(run)):
            total[to + i] += p * source[a + i]


@numba.njit(parallel=True, cache=True, fastmath={"contract", "reassoc"})
def _spread(
    winners: np.ndarray,
    size: int,
    pool: int,
    pixels: np.ndarray,
    kernels: np.ndarray,
    gradient: np.ndarray,
    for_weight: np.ndarray,
    for_bias: np.ndarray,
    for_images: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Add each winner's gradient to the weights, biases and, unless `for_images` is empty, the input.

    For one column of windows, the input is copied into `pool` strips as wide as the kernel. In a strip
    every patch is one contiguous run, so all the work is long multiply-adds, whatever the kernel's size.
    """
    count, rows, columns, outputs = winners.shape
    inputs, height = pixels.shape[3], rows * pool + size - 1
    width, run, line = size * inputs, kernels.shape[1], pixels.shape[2] * inputs
    offsets = np.zeros(1 + pool * pool, np.int64)
    for place in range(pool * pool):
        offsets[1 + place] = (place % pool * height + place // pool) * width
    for worker in numba.prange(len(for_weight)):
        strips, for_strips = scratch[worker, 0], scratch[worker, 1]
        weights, for_weights = kernels.ravel(), for_weight[worker].ravel()
        starts = np.zeros(max(rows, len(offsets) * outputs), np.uint64)
        factors, ends = np.zeros(len(starts), np.float32), np.zeros(len(offsets), np.int64)
        for image in range(worker, count, len(for_weight)):
            source = pixels[image].ravel()
            for column in range(columns):
                for across in range(pool):
                    for y in range(height):
                        at = np.uint64((across * height + y) * width)
                        origin = np.uint64(y * line + (column * pool + across) * inputs)
                        for i in range(np.uint64(width)):
                            strips[at + i] = source[origin + i]
                for output in range(outputs):
                    found = np.uint64(0)
                    for row in range(rows):
                        winner = winners[image, row, column, output]
                        starts[found] = offsets[winner] + row * pool * width
                        factors[found] = gradient[image, row, column, output]
                        found += np.uint64(winner != 0)
                    for n in range(found):
                        for_bias[worker, output] += factors[n]
                    _add_runs(for_weights, output * run, run, strips, starts, factors, 0, np.int64(found))
                if not len(for_images):
                    continue
                for row in range(rows):
                    for place in range(len(ends)):
                        ends[place] = place * outputs
                    for output in range(outputs):
                        winner = winners[image, row, column, output]
                        starts[ends[winner]] = output * run
                        factors[ends[winner]] = gradient[image, row, column, output]
                        ends[winner] += 1
                    for place in range(1, len(ends)):
                        patch = offsets[place] + row * pool * width
                        _add_runs(for_strips, patch, run, weights, starts, factors, place * outputs, ends[place])
                target = for_images[image].ravel()
                for across in range(pool):
                    for y in range(height):
                        at = np.uint64((across * height + y) * width)
                        origin = np.uint64(y * line + (column * pool + across) * inputs)
                        for i in range(np.uint64(width)):
                            target[origin + i] += for_strips[at + i]
                            for_strips[at + i] = 0
