"""The forward pass of a pooled convolution on a CPU."""

from typing import Any

import numba
import numpy as np
import torch
from llvmlite import binding, ir
from numba.core import cgutils
from torch import Tensor
from torch.nn import functional

_CHOSEN = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = (binding.get_host_cpu_features().flatten() if _CHOSEN is None else _CHOSEN).split(",")
_LANES, _WINDOWS = (16, 10) if "+avx512f" in _FEATURES else (8, 4) if "+avx" in _FEATURES else (4, 10)
"""The floats in a vector, and the windows that are convolved at once: three vectors for each fill the registers."""
_SAME_WIDTH_INTEGER = {torch.bfloat16: torch.int16, torch.float32: torch.int32}


def convolve_and_pool(
    images: Tensor, weight: Tensor, bias: Tensor, pool: int, dropout: float, seed: int
) -> tuple[Tensor, np.ndarray]:
    """Channels are last. Also gives 1 + each maximum's place in its window, or 0 where nothing passes."""
    (outputs, size, _, inputs), (count, height, line, _) = weight.shape, images.shape
    pooled = images.new_empty(count, (height - size + 1) // pool, (line - size + 1) // pool, outputs)
    winners, run, weight = np.empty(pooled.shape, np.uint8), size * inputs, weight.flatten(2)
    if images.dtype == torch.bfloat16 and "+avx512bf16" in _FEATURES and run > 1:
        # The CPU multiplies pairs. An odd last value shares one with its neighbour, which then has no weight.
        along = np.arange(0, run, 2).clip(max=run - 2)
        if run % 2:
            weight = torch.cat([weight[..., :-1], functional.pad(weight[..., -1:], (1, 0))], 2)
    else:
        along, images, weight = np.arange(run), images.float(), weight.float()
    offsets = np.append(np.arange(size)[:, None] * line * inputs + along, -1)
    spare = -outputs % (2 * _LANES)
    words = functional.pad(weight.flatten(1).view(torch.int32), (0, 0, 0, spare))
    kernels = words.unflatten(0, (-1, 2 * _LANES)).mT.contiguous().numpy()
    biases = functional.pad(bias.detach(), (0, spare)).numpy()
    scratches = torch.empty(numba.get_num_threads(), 4 * _WINDOWS * _LANES).numpy()  # torch aligns it for vectors
    _convolve(bits_of(images), offsets, kernels, biases, pool, seed, dropout, scratches, bits_of(pooled), winners)
    return pooled, winners


def bits_of(tensor: Tensor) -> np.ndarray:
    """NumPy has no bfloat16, so compiled code is handed integers."""
    return tensor.view(_SAME_WIDTH_INTEGER[tensor.dtype]).numpy()


@numba.njit(inline="always")
def narrowed(value: Any, target: np.ndarray) -> Any:
    """A float32's bits, rounded to the nearest bfloat16 if that is what `target` holds."""
    bits = np.float32(value).view(np.uint32)
    if target.itemsize == 4:
        return bits
    return np.uint32(np.uint32(bits + np.uint32(0x7FFF) + (bits >> np.uint32(16) & np.uint32(1))) >> np.uint32(16))


@numba.njit(inline="always")
def _noise(counter: Any) -> Any:
    """32 random bits, by Wellons's hash "lowbias32". Inside the kernel it costs far less than `bernoulli_`."""
    bits = np.uint32(counter)
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x7FEB352D))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(15))) * np.uint32(0x846CA68B))
    return np.uint32(bits ^ (bits >> np.uint32(16)))


def _window_maxima(vectors: int) -> Any:
    """For _WINDOWS windows and `vectors` × _LANES kernels from the `first`, the best response and its place.

    A window starts at its entry in `corners`, and has a patch at each of `shifts`, whose values lie at `offsets`,
    up to a -1.
    Results go to `maxima` and `places`, `stride` apart. numba's own loops would not keep the sums in registers.
    """
    word, index = ir.IntType(32), ir.IntType(64)
    words, reals = ir.VectorType(word, _LANES), ir.VectorType(ir.FloatType(), _LANES)
    cells = [(window, vector) for window in range(_WINDOWS) for vector in range(vectors)]

    def generate(context: Any, code: Any, signature: Any, values: Any) -> None:
        arrays, first, stride = values
        images, corners, shifts, offsets, kernels, biases, scratch, maxima, places = (
            context.make_array(kind)(context, code, value)
            for kind, value in zip(signature.args[0], cgutils.unpack_tuple(code, arrays), strict=True)
        )

        def at(pointer: Any, offset: Any, kind: Any = None) -> Any:
            moved = code.gep(pointer, [index(offset) if isinstance(offset, int) else offset])
            return code.bitcast(moved, kind.as_pointer()) if kind else moved

        def load(pointer: Any, offset: Any, kind: Any = None) -> Any:
            return code.load(at(pointer, offset, kind), align=1)

        def spread(value: Any) -> Any:
            return code.shuffle_vector(code.insert_element(words(None), value, word(0)), words(None), words(None))

        # Only the sums get registers. The best so far, and its place, wait in `scratch`.
        sums = {cell: cgutils.alloca_once(code, reals) for cell in cells}
        best, won = (
            {cell: at(scratch.data, (2 * number + half) * _LANES, kind) for number, cell in enumerate(cells)}
            for half, kind in enumerate((reals, words))
        )
        for slot in (*best.values(), *won.values()):
            code.store(slot.type.pointee(None), slot)
        multiply_add = _multiply_add(code, words, reals, in_pairs=signature.args[0][0].dtype.bitwidth == 16)
        block = at(kernels.data, code.mul(first, code.sub(offsets.nitems, index(1))))
        with cgutils.for_range(code, shifts.nitems) as place:
            shifted = at(images.data, load(shifts.data, place.index))
            patches = [at(shifted, load(corners.data, window)) for window in range(_WINDOWS)]
            for cell in cells:
                code.store(load(at(biases.data, first), cell[1] * _LANES, reals), sums[cell])
            # It ends at a mark, since LLVM unrolls a loop of known length until the registers overflow.
            before, loop, after = code.block, code.append_basic_block(), code.append_basic_block()
            code.branch(loop)
            code.position_at_end(loop)
            step = code.phi(index)
            offset, row = load(offsets.data, step), at(block, code.mul(step, index(2 * _LANES)))
            weights = [load(row, vector * _LANES, words) for vector in range(vectors)]
            for window, vector in cells:
                total, pixel = sums[window, vector], spread(load(patches[window], offset, word))
                code.store(multiply_add(code.load(total), weights[vector], pixel), total)
            step.add_incoming(index(0), before)
            step.add_incoming(following := code.add(step, index(1)), loop)
            code.cbranch(code.icmp_signed("<", load(offsets.data, following), index(0)), after, loop)
            code.position_at_end(after)
            number = spread(code.trunc(code.add(place.index, index(1)), word))
            for cell in cells:
                is_greater = code.fcmp_ordered(">", code.load(sums[cell]), code.load(best[cell]))
                code.store(code.select(is_greater, code.load(sums[cell]), code.load(best[cell])), best[cell])
                code.store(code.select(is_greater, number, code.load(won[cell])), won[cell])
        for window, vector in cells:
            slot = code.add(code.mul(stride, index(window)), code.add(first, index(vector * _LANES)))
            code.store(code.load(best[window, vector]), at(maxima.data, slot, reals), align=4)
            code.store(code.load(won[window, vector]), at(places.data, slot, words), align=4)

    def typed(typing: Any, arrays: Any, first: Any, stride: Any) -> Any:
        return numba.void(arrays, numba.int64, numba.int64), generate

    return numba.extending.intrinsic(typed)


def _multiply_add(code: Any, words: Any, reals: Any, *, in_pairs: bool) -> Any:
    """total + one × other, where each 32-bit word is a float32, or two bfloat16 whose products are both added."""
    if in_pairs:
        # llvmlite has no bfloat16 type, but LLVM still takes this intrinsic with integers.
        name, kind = "llvm.x86.avx512bf16.dpbf16ps.512", words
    else:
        name, kind = f"llvm.fmuladd.v{_LANES}f32", reals
    function = cgutils.get_or_insert_function(code.module, ir.FunctionType(reals, [reals, kind, kind]), name)

    def multiply_add(total: Any, one: Any, other: Any) -> Any:
        factors = [code.bitcast(factor, kind) for factor in (one, other)]
        return code.call(function, [total, *factors] if in_pairs else [*factors, total])

    return multiply_add


_one_vector, _two_vectors = _window_maxima(1), _window_maxima(2)


@numba.njit(parallel=True, cache=True)
def _convolve(
    images: np.ndarray,
    offsets: np.ndarray,
    kernels: np.ndarray,
    biases: np.ndarray,
    pool: int,
    seed: int,
    dropout: float,
    scratches: np.ndarray,
    pooled: np.ndarray,
    winners: np.ndarray,
) -> None:
    _, height, line, inputs = images.shape
    count, rows, columns, outputs = pooled.shape
    windows, least = count * rows * columns, np.uint32(dropout * 2**32)
    workers = len(scratches)
    for worker in numba.prange(workers):
        shifts, corners = np.zeros(pool * pool, np.int64), np.zeros(_WINDOWS, np.int64)
        for place in range(pool * pool):
            shifts[place] = (place // pool * line + place % pool) * inputs
        maxima = np.zeros(_WINDOWS * outputs + 2 * _LANES, np.float32)
        places, scratch = np.zeros(len(maxima), np.int32), scratches[worker]
        arrays = images, corners, shifts, offsets, kernels, biases, scratch, maxima, places
        values, passed = pooled.reshape(-1), winners.reshape(-1)
        end = windows * (np.int64(worker) + 1) // workers
        for start in range(windows * np.int64(worker) // workers, end, _WINDOWS):
            for number in range(_WINDOWS):
                row, column = divmod(min(start + number, end - 1), columns)
                corners[number] = ((row // rows * height + row % rows * pool) * line + column * pool) * inputs
            # The last block's spare lanes spill into the next window's first, so that is written after it.
            for first in range(len(biases) - 2 * _LANES, -1, -2 * _LANES):
                if outputs - first > _LANES:
                    _two_vectors(arrays, first, outputs)
                else:
                    _one_vector(arrays, first, outputs)
            part = slice(start * outputs, min(start + _WINDOWS, end) * outputs)
            _drop_out(maxima, places, np.uint32(seed + start * outputs), least, values[part], passed[part])


@numba.njit(cache=True)
def _drop_out(
    maxima: np.ndarray, places: np.ndarray, seed: Any, least: Any, values: np.ndarray, passed: np.ndarray
) -> None:
    for i in range(len(values)):
        values[i], passed[i] = narrowed(maxima[i], values), places[i]
    for i in range(len(values) if least else 0):
        kept = _noise(seed + np.uint32(i)) >= least
        values[i] *= kept
        passed[i] *= kept
