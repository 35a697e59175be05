"""Computing once what frozen layers would give again in every epoch."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mammolab.networks.classifier import Classifier
from mammolab.training.batches import MOST_BYTES_IN_MEMORY, Batches


class FrozenOutputs(Batches):
    def __init__(self, outputs: Tensor) -> None:
        self._outputs = outputs

    def __len__(self) -> int:
        return len(self._outputs)

    def take(self, rows: np.ndarray) -> Tensor:
        taken = self._outputs[rows]
        return taken.contiguous(memory_format=torch.channels_last) if taken.ndim == 4 else taken


def frozen_depth(classifier: Classifier, probe: Tensor, rows: int) -> int:
    """How many of `steps_of(classifier)` always give the same output, if that of `rows` rows fits in memory.

    It is 0 for a network that does more than apply its parts in order, which a trial shows.
    """
    steps = steps_of(classifier)
    if all(parameter.requires_grad for parameter in classifier.parameters()):
        return 0
    with torch.no_grad():
        try:
            is_a_chain = torch.equal(classifier.eval()(probe), run_steps(steps, classifier.network_input(probe)))
        except (RuntimeError, TypeError, AttributeError, NotImplementedError):
            is_a_chain = False
        classifier.train()
        depth, values = 0, classifier.network_input(probe)
        for number, step in enumerate(steps if is_a_chain else (), start=1):
            if any(parameter.requires_grad for parameter in step.parameters()) or _is_random(step):
                break
            values = step(values)
            depth = number if values[0].nbytes * rows <= MOST_BYTES_IN_MEMORY else depth
    return depth if any(list(step.parameters()) for step in steps[:depth]) else 0


def frozen_outputs(classifier: Classifier, depth: int, batches: Iterator[Tensor]) -> FrozenOutputs:
    front = nn.Sequential(*steps_of(classifier.eval())[:depth])
    with torch.no_grad():
        return FrozenOutputs(torch.cat([front(classifier.network_input(batch)) for batch in batches]))


def steps_of(classifier: Classifier) -> list[nn.Module]:
    def unnested(module: nn.Module) -> list[nn.Module]:
        return [step for child in module for step in unnested(child)] if type(module) is nn.Sequential else [module]

    return [step for child in classifier.body.children() for step in unnested(child)]


def run_steps(steps: Sequence[nn.Module], values: Tensor) -> Tensor:
    for step in steps:
        values = step(values)
    return values.float()


def _is_random(step: nn.Module) -> bool:
    """A step without weights is not frozen, so it may still drop values or use the batch's statistics."""
    return any(part.training and re.search("Drop|BatchNorm", type(part).__name__) for part in step.modules())
