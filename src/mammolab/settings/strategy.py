"""One way to get a classifier: a network, its starting weights, and the stages before the target."""

from typing import Literal, Self

from pydantic import Field, model_validator

from mammolab.settings.head import Head
from mammolab.settings.preprocessing import Preprocessing
from mammolab.settings.recipe import Network, is_users_own
from mammolab.settings.record import Name, Record
from mammolab.settings.search import Search
from mammolab.settings.task import Task
from mammolab.settings.threshold import ThresholdRule
from mammolab.settings.training import Augmentation, Training

IMAGENET, RANDOM, HUB = "imagenet", "random", "hf:"

Rule = Literal["auc", "f2"]


def is_path(weights: str) -> bool:
    return weights not in (IMAGENET, RANDOM) and not weights.startswith(HUB)


class Overrides(Record):
    """Tables that override the enclosing ones, key by key."""

    freeze: tuple[str, ...] = ()
    head: Head = Head()
    preprocessing: Preprocessing = Preprocessing()
    augmentation: Augmentation = Augmentation()
    training: Training = Training()


class Stage(Overrides, Task):
    data: Name
    validation: float = Field(0.1, gt=0, lt=1)


class Strategy(Overrides):
    network: Network | None = None
    weights: str | None = None
    pretrain: tuple[Stage, ...] = ()
    threshold: ThresholdRule | None = None
    seed: int = Field(0, ge=0)
    select: Rule | None = None
    search: Search = Search()

    @model_validator(mode="after")
    def _has_a_network_or_a_rule(self) -> Self:
        if self.select is None and "search" in self.model_fields_set:
            raise ValueError('a searched strategy needs its rule: select = "auc" or "f2"')
        if self.select is None and self.network is None:
            raise ValueError("network is required")
        return self

    @property
    def start(self) -> str:
        """A published network starts from ImageNet unless told otherwise."""
        published = isinstance(self.network, str) and not is_users_own(self.network)
        return self.weights or (IMAGENET if published else RANDOM)
