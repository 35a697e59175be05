"""A whole study."""

from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError, field_validator, model_validator

from mammolab.settings.lesion_cnn import LesionCnn
from mammolab.settings.preprocessing import Preprocessing
from mammolab.settings.recipe import Recipe
from mammolab.settings.record import Name, Record
from mammolab.settings.task import Task
from mammolab.settings.threshold import ThresholdRule
from mammolab.settings.training import Augmentation, Device, Training

STUDY_FORMAT = 1
TARGET = "target"


class Split(Record):
    runs: int = Field(1, ge=1, le=100)
    test: float = Field(0.2, gt=0, lt=1)
    validation: float = Field(0.15, gt=0, lt=1)


class Exclude(Record):
    unreadable: bool = False


class Evaluation(Record):
    test: bool = True
    threshold: ThresholdRule = "f1"
    replicates: int = Field(2000, ge=100, le=100_000)


class Compute(Record):
    device: Device = "auto"
    threads: int = Field(0, ge=0)


class Strategy(Record):
    """One way to get a classifier. Its tables override the study's, key by key."""

    network: LesionCnn
    threshold: ThresholdRule | None = None
    preprocessing: Preprocessing = Preprocessing()
    augmentation: Augmentation = Augmentation()
    training: Training = Training()


class Study(Record):
    format: int = STUDY_FORMAT
    name: str = "study"
    seed: int = Field(0, ge=0)
    synthetic: bool = False
    data: dict[Name, Path] = {}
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
    def _can_run(self) -> Self:
        wanted = max(strategy.training.epochs for strategy in self.strategies.values())
        if "epochs" not in self.training.model_fields_set and wanted > self.training.epochs:
            raise ValueError(
                f"training.epochs caps every strategy and is {self.training.epochs} by default; "
                f"set it to {wanted}, which a strategy asks for"
            )
        for name in self.strategies:
            try:
                self.recipe(name)
            except ValidationError as error:
                raise ValueError(f"strategies.{name}: {error.errors()[0]['ctx']['error']}") from None
        if TARGET not in self.data:
            raise ValueError(f"no cohort is named {TARGET}; pass --data {TARGET}=COHORT.csv, or set it in [data]")
        if unused := sorted(set(self.data) - {TARGET}):
            raise ValueError(f'data.{unused[0]}: nothing uses this cohort; the main one is named "{TARGET}"')
        return self

    def recipe(self, strategy: str, *, has_boxes: bool = False) -> Recipe:
        own = self.strategies[strategy]
        training = self.training.overridden_by(own.training)
        training = training.model_copy(update={"epochs": min(training.epochs, self.training.epochs)})
        return Recipe(
            network=own.network,
            preprocessing=self.preprocessing.overridden_by(own.preprocessing).settled(has_boxes=has_boxes),
            augmentation=self.augmentation.overridden_by(own.augmentation),
            training=training,
        )

    def threshold_rule(self, strategy: str) -> str:
        return self.strategies[strategy].threshold or self.evaluation.threshold
