"""The front of a network: its first layers, which are frozen, so that an image always gives the same output."""

import re

import torch
from torch import Tensor, nn

from mammolab.networks.classifier import Classifier
from mammolab.networks.shortened import Shortened
from mammolab.settings.training import Augmentation
from mammolab.training.augmentation import flips_if
from mammolab.training.device import MOST_BYTES_IN_MEMORY
from mammolab.training.job import Job


def stored_depth(job: Job, classifier: Classifier, probe: Tensor) -> int:
    """The front whose outputs a job stores. Any augmentation but flips would need new ones in each epoch."""
    augmentation = job.recipe.augmentation
    if augmentation != Augmentation(flips=augmentation.flips):
        return 0
    outputs = len(flips_if(augmentation.flips)) * len(job.training.classes) + len(job.validation.classes)
    return frozen_depth(classifier, probe, outputs)


def frozen_depth(classifier: Classifier, probe: Tensor, outputs_kept: int = 0) -> int:
    """How many of the network's steps make up the front, if so many outputs are worth keeping.

    It is 0 for a network that does more than apply its parts in order, which a trial shows.
    """
    steps = _steps(classifier)
    if all(parameter.requires_grad for parameter in classifier.parameters()):
        return 0
    if isinstance(classifier.body, Shortened):  # all the work is in its first step, so that is worth any disk
        return int(not _learns(steps[0]))
    with torch.no_grad():
        try:
            is_a_chain = torch.equal(classifier.eval()(probe), front_output(classifier, len(steps), probe).float())
        except (RuntimeError, TypeError, AttributeError, NotImplementedError):
            is_a_chain = False
        classifier.train()
        depth, values = 0, classifier.network_input(probe)
        for number, step in enumerate(steps if is_a_chain else (), start=1):
            if _learns(step) or _is_random(step):
                break
            values = step(values)
            depth = number if values[0].nbytes * outputs_kept <= MOST_BYTES_IN_MEMORY else depth
    return depth if any(list(step.parameters()) for step in steps[:depth]) else 0


def front_output(classifier: Classifier, depth: int, images: Tensor) -> Tensor:
    return nn.Sequential(*_steps(classifier)[:depth])(classifier.network_input(images)) if depth else images


def logits_from(classifier: Classifier, depth: int, values: Tensor) -> Tensor:
    """`values` are the front's output."""
    return nn.Sequential(*_steps(classifier)[depth:])(values).float() if depth else classifier(values)


def front_state(classifier: Classifier, depth: int) -> list[Tensor]:
    front = classifier.normalisation, *_steps(classifier)[:depth]
    return [tensor for step in front for tensor in step.state_dict().values()]


def _steps(classifier: Classifier) -> list[nn.Module]:
    def unnested(module: nn.Module) -> list[nn.Module]:
        return [step for child in module for step in unnested(child)] if type(module) is nn.Sequential else [module]

    return [step for child in classifier.body.children() for step in unnested(child)]


def _learns(step: nn.Module) -> bool:
    return any(parameter.requires_grad for parameter in step.parameters())


def _is_random(step: nn.Module) -> bool:
    """A step without weights is not frozen, so it may still drop values or use the batch's statistics."""
    return any(part.training and re.search("Drop|BatchNorm", type(part).__name__) for part in step.modules())
