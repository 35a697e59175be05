"""Replaying a training step as a CUDA graph: one launch in place of the hundreds that hold a small network up."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor

_CALLS_BEFORE_CAPTURE = 3


class _Captured(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    loss: Tensor
    gradients: list[Tensor | None]


class Replayed:
    """Stands in for `step`, which gives a loss and leaves gradients on `parameters`. Each batch size has a graph."""

    def __init__(self, step: Callable[..., Tensor], parameters: Iterable[Tensor]) -> None:
        self._step, self._parameters = step, list(parameters)
        self._calls, self._captured = Counter[int](), dict[int, _Captured]()
        self._side_stream = torch.cuda.Stream()

    def __call__(self, *inputs: Tensor) -> Tensor:
        size = len(inputs[0])
        self._calls[size] += 1
        if self._calls[size] <= _CALLS_BEFORE_CAPTURE:
            return self._warm_up(inputs)
        if size not in self._captured:
            graph, fixed = torch.cuda.CUDAGraph(), [one.clone() for one in inputs]
            with torch.cuda.graph(graph, stream=self._side_stream):
                loss = self._step(*fixed)
            self._captured[size] = _Captured(graph, fixed, loss, [one.grad for one in self._parameters])
        captured = self._captured[size]
        for place, given in zip(captured.inputs, inputs, strict=True):
            place.copy_(given)
        captured.graph.replay()
        for parameter, gradient in zip(self._parameters, captured.gradients, strict=True):
            parameter.grad = gradient
        return captured.loss

    def _warm_up(self, inputs: tuple[Tensor, ...]) -> Tensor:
        """These are real steps, but off the default stream, as torch asks."""
        self._side_stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._side_stream):
            loss = self._step(*inputs)
        torch.cuda.current_stream().wait_stream(self._side_stream)
        return loss
