"""A whole study."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from mammolab.settings.errors import did_you_mean
from mammolab.settings.preprocessing import Preprocessing
from mammolab.settings.recipe import Recipe, is_users_own
from mammolab.settings.record import Name, Record
from mammolab.settings.strategy import IMAGENET, RANDOM, Stage, Strategy
from mammolab.settings.task import Task
from mammolab.settings.threshold import ThresholdRule
from mammolab.settings.training import Augmentation, Device, Training

STUDY_FORMAT = 1
TARGET = "target"

Share = Annotated[float, Field(gt=0, lt=1)]


class Split(Record):
    runs: int = Field(1, ge=1, le=100)
    test: Share | Literal["k-fold"] = 0.2
    validation: Share = 0.15
    by: Literal["patient", "image"] = "patient"

    @model_validator(mode="after")
    def _has_folds(self) -> Self:
        if self.test == "k-fold" and self.runs < 2:
            raise ValueError('test = "k-fold" needs 2 or more runs')
        return self

    @property
    def test_share(self) -> float:
        return 1 / self.runs if self.test == "k-fold" else self.test


class Exclude(Record):
    unreadable: bool = False
    negatives_of_recalled_patients: bool = False


class Evaluation(Record):
    test: bool = True
    threshold: ThresholdRule = "f1"
    replicates: int = Field(2000, ge=100, le=100_000)


class Compute(Record):
    device: Device = "auto"
    threads: int = Field(0, ge=0)


class Study(Record):
    format: int = STUDY_FORMAT
    name: str = "study"
    seed: int = Field(0, ge=0)
    synthetic: bool = False
    keep: Literal["all", "best"] = "all"
    data: dict[Name, Path] = {}
    weights: dict[str, str] = {}
    tasks: dict[Name, Task] = Field(min_length=1)
    exclude: Exclude = Exclude()
    split: Split = Split()
    preprocessing: Preprocessing = Preprocessing()
    augmentation: Augmentation = Augmentation()
    training: Training = Training()
    evaluation: Evaluation = Evaluation()
    compute: Compute = Compute()
    strategies: dict[Name, Strategy] = Field(min_length=1)

    @field_validator("format")
    @classmethod
    def _format_is_known(cls, version: int) -> int:
        if version != STUDY_FORMAT:
            raise ValueError(f"this mammolab reads study format {STUDY_FORMAT}, not {version}; upgrade it")
        return version

    @field_validator("tasks", "strategies")
    @classmethod
    def _names_differ_on_every_disk(cls, named: dict) -> dict:
        if len({name.lower() for name in named}) < len(named):
            raise ValueError("two names differ only in letter case; rename one")
        return named

    @model_validator(mode="after")
    def _recipes_are_sound(self) -> Self:
        for name, strategy in self.strategies.items():
            wanted = max(part.training.epochs for part in (strategy, *strategy.pretrain))
            if "epochs" not in self.training.model_fields_set and wanted > self.training.epochs:
                raise ValueError(
                    f"training.epochs caps every strategy and stage, and is {self.training.epochs} by default; "
                    f'set it to {wanted}, which "{name}" asks for'
                )
            if strategy.start == IMAGENET and (is_users_own(strategy.network) or not isinstance(strategy.network, str)):
                raise ValueError(f"strategies.{name}: there are no ImageNet weights for this network; name a file")
            for stage in (None, *strategy.pretrain):
                try:
                    self.recipe(name, stage)
                except ValidationError as error:
                    raise ValueError(f"strategies.{name}: {error.errors()[0]['ctx']['error']}") from None
        networks = [str(one.network).split(".")[0] for one in self.strategies.values() if one.start == IMAGENET]
        for unused in set(self.weights) - set(networks):
            raise ValueError(f"weights.{unused}: no strategy starts it from ImageNet.{did_you_mean(unused, networks)}")
        return self

    @model_validator(mode="after")
    def _cohorts_match(self) -> Self:
        needed = list(
            dict.fromkeys([TARGET, *(stage.data for one in self.strategies.values() for stage in one.pretrain)])
        )
        if absent := [name for name in needed if name not in self.data]:
            options = " ".join(f"--data {name}=COHORT.csv" for name in absent)
            raise ValueError(f"no cohort is named {' or '.join(absent)}; pass {options}, or fill in [data]")
        for unused in set(self.data) - set(needed):
            raise ValueError(f"data.{unused}: nothing uses this cohort; the study uses {', '.join(needed)}")
        return self

    def recipe(self, strategy: str, stage: Stage | None = None, *, has_boxes: bool = False) -> Recipe:
        """For a stage, or else for the target. Frozen layers are each one's own."""
        own = self.strategies[strategy]
        preprocessing, augmentation, training = self.preprocessing, self.augmentation, self.training
        for inner in (own, stage) if stage else (own,):
            preprocessing = preprocessing.overridden_by(inner.preprocessing)
            augmentation = augmentation.overridden_by(inner.augmentation)
            training = training.overridden_by(inner.training)
        published = isinstance(own.network, str) and own.start != RANDOM
        return Recipe(
            network=own.network,
            freeze=(stage or own).freeze,
            preprocessing=preprocessing.settled(has_boxes=has_boxes, published_weights=published),
            augmentation=augmentation,
            training=training.model_copy(update={"epochs": min(training.epochs, self.training.epochs)}),
        )

    def weights_of(self, strategy: str) -> str:
        """[weights] says where a network's ImageNet weights are, for every strategy at once."""
        own = self.strategies[strategy]
        return self.weights.get(str(own.network).split(".")[0], IMAGENET) if own.start == IMAGENET else own.start

    def threshold_rule(self, strategy: str) -> str:
        return self.strategies[strategy].threshold or self.evaluation.threshold
