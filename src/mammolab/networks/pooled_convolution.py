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
    # Pooling and ReLU commute with a positive factor, so dropout's rescaling can go on the small weights.
    scale = 1 / (1 - dropout)
    dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
    return _SparseBackward.apply(images.to(dtype), weight * scale, bias * scale, pool, float(dropout))


def plain_pooled_convolution(images: Tensor, weight: Tensor, bias: Tensor, *, pool: int, dropout: float) -> Tensor:
    pooled = functional.max_pool2d(functional.conv2d(images, weight, bias), pool)
    return functional.dropout(pooled.relu(), dropout, training=dropout > 0)


class _SparseBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, weight: Tensor, bias: Tensor, pool: int, dropout: float) -> Tensor:
        _share_torch_threads()
        images = _channels_last(images).permute(0, 3, 1, 2)
        kernels = _channels_last(weight.to(images.dtype)).permute(0, 3, 1, 2)
        bias = bias.to(images.dtype)
        rows, columns = (side - weight.shape[-1] + 1 for side in images.shape[2:])
        pooled = images.new_empty(len(images), rows // pool, columns // pool, len(weight))
        winners = np.empty(pooled.shape, np.uint8)
        seed = int(torch.randint(2**32, ())) if dropout else 0
        step = max(1, _CACHE_BYTES // (rows * columns * len(weight) * images.element_size()))
        for start in range(0, len(images), step):
            part = slice(start, start + step)
            maps = _channels_last(functional.conv2d(images[part], kernels, bias))
            _pool(_bits(maps), pool, seed + start * winners[0].size, dropout, _bits(pooled[part]), winners[part])
        ctx.save_for_backward(images, kernels)
        ctx.winners, ctx.pool = winners, pool
        return pooled.permute(0, 3, 1, 2)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        images, weight = (_channels_last(saved.detach()) for saved in ctx.saved_tensors)
        outputs, size, _, inputs = weight.shape
        kernels = functional.pad(weight.flatten(1), (0, -weight[0].numel() % _SIMD_FLOATS))
        workers = min(torch.get_num_threads(), len(images))
        # Buffers are made here because torch aligns its memory to cache lines, and numba does not.
        strips = torch.zeros(workers, ctx.pool * images.shape[1] * size * inputs + _SIMD_FLOATS)
        for_weight, for_bias = torch.zeros(workers, *kernels.shape), torch.zeros(workers, outputs)
        upstream = ctx.winners, _bits(_channels_last(gradients[0])), size, ctx.pool
        _for_weights(*upstream, _bits(images), _bits(strips.to(images.dtype)), for_weight.numpy(), for_bias.numpy())
        for_images = None
        if ctx.needs_input_grad[0]:
            for_images = torch.zeros(images.shape)
            _for_input(*upstream, _bits(kernels), strips.zero_().numpy(), for_images.numpy())
            for_images = for_images.to(images.dtype).permute(0, 3, 1, 2)
        for_weight = for_weight.sum(0)[:, : weight[0].numel()].reshape(weight.shape).permute(0, 3, 1, 2)
        return for_images, for_weight, for_bias.sum(0), None, None


def _channels_last(tensor: Tensor) -> Tensor:
    moved = tensor.permute(0, 2, 3, 1).contiguous()
    # With one channel any stride counts as contiguous, but only the standard ones get oneDNN's fast path.
    return moved.view(-1).view(moved.shape)


def _bits(tensor: Tensor) -> np.ndarray:
    """Positive floats sort as their bits do and negative ones fall below zero, so integers can be pooled."""
    return tensor.view(_SAME_WIDTH_INTEGER[tensor.dtype]).numpy()


def _share_torch_threads() -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    if torch.get_num_threads() != threads:  # numba's first start resets OpenMP
        torch.set_num_threads(threads)


@numba.njit(inline="always")
def _noise(counter: Any) -> Any:
    """32 random bits, by Wellons's hash "lowbias32". Inside the kernel it costs far less than `bernoulli_`."""
    bits = np.uint32(counter)
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x7FEB352D))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(15))) * np.uint32(0x846CA68B))
    return np.uint32(bits ^ (bits >> np.uint32(16)))


@numba.njit(parallel=True, cache=True)
def _pool(maps: np.ndarray, pool: int, seed: int, dropout: float, pooled: np.ndarray, winners: np.ndarray) -> None:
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
        first, least = np.uint32(seed + task * len(values)), np.uint32(dropout * 2**32)
        for i in range(len(values) if dropout else 0):
            kept = _noise(first + np.uint32(i)) >= least
            values[i] *= kept
            places[i] *= kept


def _value(bits: Any) -> Any:
    """The float32 that the bits of a float32 or bfloat16 stand for. It exists only in compiled code."""
    raise NotImplementedError


@numba.extending.overload(_value)
def _compiled_value(bits: Any) -> Any:
    shift = 32 - bits.bitwidth

    def value(bits: Any) -> Any:
        return np.uint32(np.uint32(bits) << np.uint32(shift)).view(np.float32)

    return value


@numba.njit(inline="always")
def _add_runs(total: np.ndarray, source: np.ndarray, starts: np.ndarray, factors: np.ndarray) -> None:
    """For each n, add to `total` the run of `source` that begins at `starts[n]`, times `factors[n]`.

    Indices are unsigned because numba's support for negative ones prevents vectorisation.
    """
    whole = len(starts) // 4 * 4
    for n in range(0, whole, 4):
        a, b, c, d = starts[n], starts[n + 1], starts[n + 2], starts[n + 3]
        p, q, r, s = factors[n], factors[n + 1], factors[n + 2], factors[n + 3]
        for i in range(np.uint64(len(total))):
            total[i] += (p * _value(source[a + i]) + q * _value(source[b + i])) + (
                r * _value(source[c + i]) + s * _value(source[d + i])
            )
    for n in range(whole, len(starts)):
        a, p = starts[n], factors[n]
        for i in range(np.uint64(len(total))):
            total[i] += p * _value(source[a + i])


@numba.njit(inline="always")
def _patch_offsets(pool: int, height: int, width: int) -> np.ndarray:
    """Where each place's patch begins in the strips, for the first window of a column.

    Both gradients go through one column of windows at a time, with the input laid out as `pool` strips as
    wide as the kernel. There every patch is one contiguous run, so all the work is long multiply-adds.
    """
    offsets = np.zeros(1 + pool * pool, np.int64)
    for place in range(pool * pool):
        offsets[1 + place] = (place % pool * height + place // pool) * width
    return offsets


@numba.njit(parallel=True, cache=True, fastmath={"contract", "reassoc"})
def _for_weights(
    winners: np.ndarray,
    gradient: np.ndarray,
    size: int,
    pool: int,
    images: np.ndarray,
    strips: np.ndarray,
    for_weight: np.ndarray,
    for_bias: np.ndarray,
) -> None:
    count, rows, columns, outputs = winners.shape
    _, height, line, inputs = images.shape
    width = size * inputs
    offsets = _patch_offsets(pool, height, width)
    for worker in numba.prange(len(strips)):
        strip = strips[worker]
        starts, factors = np.zeros(rows + 1, np.uint64), np.zeros(rows + 1, np.float32)
        for image in range(worker, count, len(strips)):
            pixels = images[image].ravel()
            for column in range(columns):
                for across in range(pool):
                    for y in range(height):
                        at = np.uint64((across * height + y) * width)
                        origin = np.uint64((y * line + column * pool + across) * inputs)
                        for i in range(np.uint64(width)):
                            strip[at + i] = pixels[origin + i]
                for output in range(outputs):
                    found, bias = np.uint64(0), np.float32(0)
                    for row in range(rows):
                        winner = winners[image, row, column, output]
                        starts[found] = offsets[winner] + row * pool * width
                        factors[found] = _value(gradient[image, row, column, output])
                        found += np.uint64(winner != 0)
                    for n in range(found):
                        bias += factors[n]
                    for_bias[worker, output] += bias
                    _add_runs(for_weight[worker, output], strip, starts[:found], factors)


@numba.njit(parallel=True, cache=True, fastmath={"contract", "reassoc"})
def _for_input(
    winners: np.ndarray,
    gradient: np.ndarray,
    size: int,
    pool: int,
    kernels: np.ndarray,
    strips: np.ndarray,
    for_images: np.ndarray,
) -> None:
    count, rows, columns, outputs = winners.shape
    _, height, line, inputs = for_images.shape
    width, run = size * inputs, kernels.shape[1]
    offsets = _patch_offsets(pool, height, width)
    for worker in numba.prange(len(strips)):
        strip, weights, found = strips[worker], kernels.ravel(), np.zeros(len(offsets), np.int64)
        starts, factors = np.zeros((len(offsets), outputs), np.uint64), np.zeros((len(offsets), outputs), np.float32)
        for image in range(worker, count, len(strips)):
            pixels = for_images[image].ravel()
            for column in range(columns):
                for row in range(rows):
                    found[:] = 0
                    for output in range(outputs):
                        winner = winners[image, row, column, output]
                        starts[winner, found[winner]] = output * run
                        factors[winner, found[winner]] = _value(gradient[image, row, column, output])
                        found[winner] += 1
                    for place in range(1, len(offsets)):
                        patch = offsets[place] + row * pool * width
                        _add_runs(strip[patch : patch + run], weights, starts[place, : found[place]], factors[place])
                for across in range(pool):
                    for y in range(height):
                        at = np.uint64((across * height + y) * width)
                        origin = np.uint64((y * line + column * pool + across) * inputs)
                        for i in range(np.uint64(width)):
                            pixels[origin + i] += strip[at + i]
                            strip[at + i] = 0
