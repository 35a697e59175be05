"""A strategy in a few words, with no file's name."""

from pathlib import Path

from mammolab.settings.strategy import HUB, IMAGENET, RANDOM
from mammolab.settings.study import Study


def network_name(study: Study, strategy: str) -> str:
    network = study.strategies[strategy].network
    return network if isinstance(network, str) else f"lesion CNN, {len(network.kernels)} blocks"


def lineage(study: Study, strategy: str) -> tuple[str, ...]:
    """Its starting weights, then its stages."""
    own, weights = study.strategies[strategy], study.weights_of(strategy)
    if own.start in (IMAGENET, RANDOM):
        start = "random weights" if own.start == RANDOM else "ImageNet" + " (given file)" * (weights != IMAGENET)
    elif weights.startswith(HUB):
        start = weights.removeprefix(HUB)
    else:
        start = "an earlier model" if Path(weights).is_dir() else "a given file"
    return start, *(f"{stage.data}: {' against '.join(stage.class_names[::-1])}" for stage in own.pretrain)
