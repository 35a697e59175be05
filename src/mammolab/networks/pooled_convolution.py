"""Convolution, max pooling, ReLU and dropout as one operation.

After pooling, one position in each window has a gradient, and none does where ReLU or dropout gave zero.
On a CPU the backward pass therefore visits only those winners. Other devices use the plain operators.
"""

from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils
from torch import Tensor
from torch.nn import functional

# The forward pass convolves only as many images as will still be in the CPU's cache when they are pooled.
_CACHE_BYTES = 8 << 20
_NEAREST_CACHE_BYTES = 32 << 10
_BLOCK = 64
"""The floats that the backward pass sums in registers at once."""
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
        fold = _columns_at_once(weight, pool)
        folded = torch.cat([functional.pad(kernels, (shift, fold - 1 - shift)) for shift in range(fold)])
        folded, bias = _channels_last(folded).permute(0, 3, 1, 2), bias.repeat(fold)
        for start in range(0, len(images), step):
            part = slice(start, start + step)
            maps = _channels_last(functional.conv2d(images[part], folded, bias, stride=(1, fold)))
            _pool(_bits(maps), pool, seed + start * winners[0].size, dropout, _bits(pooled[part]), winners[part])
        ctx.save_for_backward(images, kernels)
        ctx.winners, ctx.pool = winners, pool
        return pooled.permute(0, 3, 1, 2)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        images, weight = (_channels_last(saved.detach()) for saved in ctx.saved_tensors)
        outputs, size, _, inputs = weight.shape
        workers, patch = min(torch.get_num_threads(), len(images)), weight[0].numel()
        upstream = ctx.winners, _bits(_channels_last(gradients[0])), ctx.pool
        # Buffers are made here because torch aligns its memory to cache lines, and numba does not.
        strips = images.new_zeros(workers, ctx.pool * images.shape[1] * size * inputs + _BLOCK)
        for_weight, for_bias = torch.zeros(workers, outputs, patch + -patch % _BLOCK), torch.zeros(workers, outputs)
        _for_weights(*upstream, size, _bits(images), _bits(strips), for_weight.numpy(), for_bias.numpy())
        for_weight = for_weight.sum(0)[:, :patch].reshape(weight.shape).permute(0, 3, 1, 2)
        if not ctx.needs_input_grad[0]:
            return None, for_weight, for_bias.sum(0), None, None
        kernel_rows = functional.pad(weight.flatten(2), (0, -size * inputs % _BLOCK))
        for_images = torch.zeros(len(images), images[0].numel() + _BLOCK)
        _for_input(*upstream, images.shape[2], inputs, _bits(kernel_rows), for_images.numpy())
        for_images = for_images[:, :-_BLOCK].to(images.dtype).reshape(images.shape).permute(0, 3, 1, 2)
        return for_images, for_weight, for_bias.sum(0), None, None


def _columns_at_once(weight: Tensor, pool: int) -> int:
    """Few kernels leave a CPU's vectors part empty. Shifted copies of them, at a stride, give the same maps."""
    outputs, inputs, size, _ = weight.shape
    if outputs > 32 or inputs > 24 or size < 4:
        return 1
    return next((fold for fold in (2, 3) if pool % fold == 0), 1)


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
        # Every position gets the maximum of the window that starts there: wasteful, but one long loop.
        wide, wide_place = tall.copy(), tall_place.copy()
        for across in range(1, pool):
            shifted, shifted_place = tall[across * channels :], tall_place[across * channels :]
            for i in range(len(shifted)):
                wide_place[i] = np.uint8(shifted_place[i] + across) if shifted[i] > wide[i] else wide_place[i]
                wide[i] = max(shifted[i], wide[i])
        values, places = pooled[image, row].ravel(), winners[image, row].ravel()
        for column in range(np.uint64(columns)):
            at, origin = column * np.uint64(channels), column * np.uint64(pool * channels)
            for c in range(np.uint64(channels)):
                values[at + c], places[at + c] = wide[origin + c], wide_place[origin + c]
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


def _typed_add_blocks(
    typing: Any, total: Any, at: Any, source: Any, offset: Any, starts: Any, factors: Any, first: Any, last: Any
) -> Any:
    """total[at:][:_BLOCK] += factors[n] * source[starts[n] + offset:][:_BLOCK], for n in range(first, last).

    Plain loops would load and store `total` for every n; as one of LLVM's portable vectors, it stays in
    registers. A 32-bit word of `source` holds one float32, or two bfloat16 that are summed apart.
    """
    halves = 32 // source.dtype.bitwidth
    lanes, word, real = _BLOCK // halves, ir.IntType(32), ir.FloatType()
    words, reals, block = ir.VectorType(word, lanes), ir.VectorType(real, lanes), ir.VectorType(real, _BLOCK)

    def generate(context: Any, code: Any, signature: Any, values: Any) -> None:
        def address(argument: int, index: Any) -> Any:
            return code.gep(context.make_array(signature.args[argument])(context, code, values[argument]).data, [index])

        _, at, _, offset, _, _, first, last = values
        sums = [cgutils.alloca_once_value(code, reals(None)) for _ in range(halves)]
        with cgutils.for_range(code, last, start=first) as n:
            start, factor = code.load(address(4, n.index)), code.load(address(5, n.index))
            factor = code.shuffle_vector(code.insert_element(reals(None), factor, word(0)), reals(None), words(None))
            bits = code.load(code.bitcast(address(2, code.add(start, offset)), words.as_pointer()), align=1)
            parts = [bits] if halves == 1 else [code.shl(bits, words(16)), code.and_(bits, words(-65536))]
            for one, part in zip(sums, parts, strict=True):
                product = code.fmul(code.bitcast(part, reals), factor, flags=["contract"])
                code.store(code.fadd(code.load(one), product, flags=["contract"]), one)
        order = ir.VectorType(word, _BLOCK)([i // halves + i % halves * lanes for i in range(_BLOCK)])
        place = code.bitcast(address(0, at), block.as_pointer())
        added = code.shuffle_vector(code.load(sums[0]), code.load(sums[-1]), order)
        code.store(code.fadd(code.load(place, align=4), added), place, align=4)

    index = numba.int64
    return numba.void(total, index, source, index, starts, factors, index, index), generate


_add_blocks: Any = numba.extending.intrinsic(_typed_add_blocks)


@numba.njit(parallel=True, cache=True)
def _for_weights(
    winners: np.ndarray,
    gradient: np.ndarray,
    pool: int,
    size: int,
    images: np.ndarray,
    strips: np.ndarray,
    for_weight: np.ndarray,
    for_bias: np.ndarray,
) -> None:
    """For one column of windows at a time, the input is copied into `pool` strips as wide as the kernel.

    There every patch is one contiguous run, however few channels it has. Indices are unsigned, because
    numba's support for negative ones is slow.
    """
    count, rows, columns, outputs = winners.shape
    _, height, line, inputs = images.shape
    width, run = size * inputs, for_weight.shape[2]
    offsets = np.zeros(1 + pool * pool, np.int64)
    for place in range(pool * pool):
        offsets[1 + place] = (place % pool * height + place // pool) * width
    for worker in numba.prange(len(strips)):
        strip, total, bias = strips[worker], for_weight[worker], for_bias[worker]
        starts, factors = np.zeros(outputs * rows, np.int64), np.zeros(outputs * rows, np.float32)
        ends = np.zeros(outputs, np.int64)
        for image in range(worker, count, len(strips)):
            pixels, places, upstream = images[image].ravel(), winners[image].ravel(), gradient[image].ravel()
            for first in range(np.uint64(0), np.uint64(len(places)), np.uint64(outputs)):
                for output in range(np.uint64(outputs)):
                    bias[output] += _value(upstream[first + output]) * np.float32(places[first + output] != 0)
            for column in range(columns):
                for across in range(pool):
                    at, origin = np.uint64(across * height * width), np.uint64((column * pool + across) * inputs)
                    step, source_step = np.uint64(width), np.uint64(line * inputs)
                    if width < 16:  # too short for vectors, so the long loop goes inside
                        for i in range(step):
                            for y in range(np.uint64(height)):
                                strip[at + y * step + i] = pixels[origin + y * source_step + i]
                    else:
                        for y in range(np.uint64(height)):
                            for i in range(step):
                                strip[at + y * step + i] = pixels[origin + y * source_step + i]
                for output in range(outputs):
                    end = np.uint64(output * rows)
                    for row in range(rows):
                        window = np.uint64((row * columns + column) * outputs + output)
                        starts[end], factors[end] = (
                            offsets[places[window]] + row * pool * width,
                            _value(upstream[window]),
                        )
                        end += np.uint64(places[window] != 0)
                    ends[output] = end
                for block in range(0, run, _BLOCK):  # outermost, so that its share of the strips stays cached
                    for output in range(outputs):
                        _add_blocks(
                            total, output * run + block, strip, block, starts, factors, output * rows, ends[output]
                        )


@numba.njit(parallel=True, cache=True)
def _for_input(
    winners: np.ndarray,
    gradient: np.ndarray,
    pool: int,
    line: int,
    inputs: int,
    kernel_rows: np.ndarray,
    for_images: np.ndarray,
) -> None:
    """Each kernel row is padded with zeros to whole blocks, and each image has a block to spare."""
    count, rows, columns, outputs = winners.shape
    _, size, run = kernel_rows.shape
    places = 1 + pool * pool
    depth = max(1, _NEAREST_CACHE_BYTES // kernel_rows[:, 0].nbytes)
    for image in numba.prange(count):
        total, ends = for_images[image], np.zeros(columns * places, np.int64)
        starts, factors = np.zeros(len(ends) * outputs, np.int64), np.zeros(len(ends) * outputs, np.float32)
        corners, groups = np.zeros(len(ends), np.int64), np.zeros(len(ends), np.int64)
        for group in range(len(ends)):
            place = group % places - 1
            corners[group] = (place // pool * line + group // places * pool + place % pool) * inputs
        for row in range(rows):
            for group in range(len(ends)):
                ends[group] = group * outputs
            for column in range(columns):
                for output in range(outputs):
                    slot = np.uint64(column * places + winners[image, row, column, output])
                    end = np.uint64(ends[slot])
                    starts[end], factors[end] = output * size * run, _value(gradient[image, row, column, output])
                    ends[slot] += 1
            # Neighbours overlap in `total`, and a load would wait for the store before it, so they are far apart here.
            busy = 0
            for place in range(1, places):
                for group in range(place, len(ends), places):
                    groups[busy] = group
                    busy += ends[group] > group * outputs
            for first in range(0, size, depth):
                for group in groups[:busy]:
                    corner, start, end = corners[group] + row * pool * line * inputs, group * outputs, ends[group]
                    for down in range(first, min(first + depth, size)):
                        for block in range(0, run, _BLOCK):
                            at = corner + down * line * inputs + block
                            _add_blocks(total, at, kernel_rows, down * run + block, starts, factors, start, end)
