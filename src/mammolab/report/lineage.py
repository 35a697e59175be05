"""A strategy in a few words, with no file's name."""

from pathlib import Path

from mammolab.settings.lesion_cnn import LesionCnn
from mammolab.settings.strategy import HUB, IMAGENET, RANDOM, Strategy
from mammolab.settings.study import Study


def network_name(network: str | LesionCnn | None) -> str:
    return f"a lesion CNN of {len(network.kernels)} blocks" if isinstance(network, LesionCnn) else str(network)


def lineage(study: Study, own: Strategy) -> tuple[str, ...]:
    """Its starting weights, then its stages."""
    weights = study.weights_of(own)
    if own.start in (IMAGENET, RANDOM):
        start = "random weights" if own.start == RANDOM else "ImageNet" + " (given file)" * (weights != IMAGENET)
    elif weights.startswith(HUB):
        start = weights.removeprefix(HUB)
    else:
        start = "an earlier model" if Path(weights).is_dir() else "a given file"
    return start, *(f"{stage.data}: {' against '.join(stage.class_names[::-1])}" for stage in own.pretrain)
