"""The gradients of a pooled convolution on a CPU, from only the positions that won their windows."""

from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils
from torch import Tensor
from torch.nn import functional

from mammolab.networks.fused_forward import bits_of, narrowed

_NEAREST_CACHE_BYTES = 32 << 10
_BLOCK = 64
"""The floats that are summed in registers at once."""


def weight_gradients(images: Tensor, weight: Tensor, winners: np.ndarray, gradient: Tensor, pool: int) -> list[Tensor]:
    """Of the weights and the biases. Every tensor has its channels last."""
    outputs, size, _, inputs = weight.shape
    workers, patch = min(torch.get_num_threads(), len(images)), weight[0].numel()
    # Buffers are made here because torch aligns its memory to cache lines, and numba does not.
    strips = images.new_zeros(workers, pool * images.shape[1] * size * inputs + _BLOCK)
    for_weight, for_bias = torch.zeros(workers, outputs, patch + -patch % _BLOCK), torch.zeros(workers, outputs)
    upstream = winners, bits_of(gradient), pool
    _for_weights(*upstream, size, bits_of(images), bits_of(strips), for_weight.numpy(), for_bias.numpy())
    return [for_weight.sum(0)[:, :patch].reshape(weight.shape), for_bias.sum(0)]


def input_gradient(images: Tensor, weight: Tensor, winners: np.ndarray, gradient: Tensor, pool: int) -> Tensor:
    kernel_rows = functional.pad(weight.flatten(2), (0, -weight[0, 0].numel() % _BLOCK))
    totals = torch.empty(min(torch.get_num_threads(), len(images)), images[0].numel() + _BLOCK)
    for_images = torch.empty_like(images)
    _for_input(winners, bits_of(gradient), pool, bits_of(kernel_rows), totals.numpy(), bits_of(for_images))
    return for_images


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
    kernel_rows: np.ndarray,
    totals: np.ndarray,
    for_images: np.ndarray,
) -> None:
    """Each kernel row is padded with zeros to whole blocks, and each worker's total has a block to spare."""
    count, rows, columns, outputs = winners.shape
    _, size, run = kernel_rows.shape
    _, _, line, inputs = for_images.shape
    places = 1 + pool * pool
    depth = max(1, _NEAREST_CACHE_BYTES // kernel_rows[:, 0].nbytes)
    for worker in numba.prange(len(totals)):
        total, ends = totals[worker], np.zeros(columns * places, np.int64)
        starts, factors = np.zeros(len(ends) * outputs, np.int64), np.zeros(len(ends) * outputs, np.float32)
        corners, groups = np.zeros(len(ends), np.int64), np.zeros(len(ends), np.int64)
        for group in range(len(ends)):
            place = group % places - 1
            corners[group] = (place // pool * line + group // places * pool + place % pool) * inputs
        for image in range(worker, count, len(totals)):
            total[:] = 0
            for row in range(rows):
                for group in range(len(ends)):
                    ends[group] = group * outputs
                for column in range(columns):
                    for output in range(outputs):
                        slot = np.uint64(column * places + winners[image, row, column, output])
                        end = np.uint64(ends[slot])
                        starts[end], factors[end] = output * size * run, _value(gradient[image, row, column, output])
                        ends[slot] += 1
                # Neighbours overlap in `total`, and a load would wait for the store before it, so they are far apart.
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
            result = for_images[image].ravel()
            for i in range(np.uint64(len(result))):
                result[i] = narrowed(total[i], result)
