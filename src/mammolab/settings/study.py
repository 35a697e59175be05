"""A whole study."""

import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from mammolab.settings.candidates import Candidate, draw_candidates
from mammolab.settings.errors import did_you_mean
from mammolab.settings.evaluation import Evaluation
from mammolab.settings.head import Head
from mammolab.settings.preprocessing import Preprocessing
from mammolab.settings.recipe import Recipe, is_users_own
from mammolab.settings.record import Name, Record
from mammolab.settings.search import Search
from mammolab.settings.strategy import IMAGENET, RANDOM, Rule, Stage, Strategy
from mammolab.settings.task import Task
from mammolab.settings.training import Augmentation, Device, Training

STUDY_FORMAT = 1
MOST_JOBS = 200_000
TARGET = "target"

Share = Annotated[float, Field(gt=0, lt=1)]


class Split(Record):
    runs: int = Field(1, ge=1, le=100)
    test: Share | Literal["k-fold"] = 0.2
    validation: Share = 0.15
    folds: int = Field(1, ge=1, le=20)
    by: Literal["patient", "image"] = "patient"

    @model_validator(mode="after")
    def _has_folds(self) -> Self:
        if self.test == "k-fold" and self.runs < 2:
            raise ValueError('test = "k-fold" needs 2 or more runs')
        return self

    @property
    def is_leaky(self) -> bool:
        return self.by == "image"

    @property
    def test_share(self) -> float:
        return 1 / self.runs if self.test == "k-fold" else self.test


class Exclude(Record):
    unreadable: bool = False
    negatives_of_recalled_patients: bool = False


class Compute(Record):
    device: Device = "auto"
    threads: int = Field(0, ge=0)
    processes: int = Field(0, ge=0)
    jobs_per_gpu: int = Field(1, ge=1)
    cuda_graphs: bool = False
    checkpoint_seconds: float = Field(30, ge=0)
    cluster: str = ""

    @field_validator("cluster")
    @classmethod
    def _is_an_address(cls, address: str) -> str:
        if address and not (re.fullmatch(r"[^/\s]+:\d{1,5}", address) and int(address.rpartition(":")[2]) < 1 << 16):
            raise ValueError(f'give the Ray head node as HOST:PORT, as "ray start" prints it, not "{address}"')
        return address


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
    head: Head = Head()
    preprocessing: Preprocessing = Preprocessing()
    augmentation: Augmentation = Augmentation()
    training: Training = Training()
    evaluation: Evaluation = Evaluation()
    compute: Compute = Compute()
    search: Search = Search()
    strategies: dict[Name, Strategy] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _format_is_known(cls, values: Any) -> Any:
        """First, since a later format's keys would pass for mistakes."""
        if isinstance(values, dict) and (version := values.get("format", 1)) not in range(1, STUDY_FORMAT + 1):
            raise ValueError(f"this mammolab reads study formats up to {STUDY_FORMAT}, not {version!r}; upgrade it")
        return values

    @field_validator("tasks", "strategies")
    @classmethod
    def _names_differ_on_every_disk(cls, named: dict) -> dict:
        if len({name.lower() for name in named}) < len(named):
            raise ValueError("two names differ only in letter case; rename one")
        return named

    @model_validator(mode="after")
    def _can_be_planned(self) -> Self:
        trials = sum(self.search_of(next(iter(rules))).trials for rules in self.searches)
        ordinary = sum(not own.select for own in self.strategies.values())
        if (jobs := (trials + ordinary) * len(self.tasks) * self.split.runs * self.split.folds) > MOST_JOBS:
            raise ValueError(
                f"strategies and trials × tasks × runs × folds make {jobs:,} jobs, and the limit is {MOST_JOBS:,}"
            )
        return self

    @model_validator(mode="after")
    def _searches_are_sound(self) -> Self:
        if "search" in self.model_fields_set and not self.searches:
            raise ValueError('search: no strategy is searched; give one select = "auc" or "f2"')
        drawn = (
            self.strategies[name]
            for one in self.searches
            for name in one
            if "network" not in self.search_of(name).choices
        )
        if self.search.network.model_dump() != Search().network.model_dump() and all(own.network for own in drawn):
            raise ValueError("search.network is for drawing lesion CNNs, but every searched strategy names its network")
        many_classes = [name for name, task in self.tasks.items() if len(task.groups) > 2]
        for name in (name for name, own in self.strategies.items() if own.select == "f2" and many_classes):
            raise ValueError(f'strategies.{name}: F2 needs two classes, but the task "{many_classes[0]}" has more')
        return self

    @model_validator(mode="after")
    def _recipes_are_sound(self) -> Self:
        networks: dict[str, set[str]] = {}
        for name, own in ((key, form) for key in self.strategies for form in self.forms(key)):
            wanted = max(part.training.epochs for part in (own, *own.pretrain))
            if "epochs" not in self.training.model_fields_set and wanted > self.training.epochs:
                raise ValueError(
                    f"training.epochs caps every strategy and stage, and is {self.training.epochs} by default; "
                    f'set it to {wanted}, which "{name}" asks for'
                )
            if own.start == IMAGENET:
                if is_users_own(own.network) or not isinstance(own.network, str):
                    raise ValueError(f"strategies.{name}: there are no ImageNet weights for this network; name a file")
                networks.setdefault(own.network.split(".")[0], set()).add(own.network)
            for stage in (None, *own.pretrain):
                try:
                    self.recipe(own, stage)
                except ValidationError as error:
                    raise ValueError(f"strategies.{name}: {error.errors()[0]['ctx']['error']}") from None
        for unused in set(self.weights) - set(networks):
            raise ValueError(f"weights.{unused}: no strategy starts it from ImageNet.{did_you_mean(unused, networks)}")
        for name in (name for name in self.weights if len(networks[name]) > 1):
            forms = " and ".join(sorted(networks[name]))
            raise ValueError(f"weights.{name} cannot serve both {forms}; give each strategy its own weights")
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

    @property
    def searches(self) -> list[dict[str, Rule]]:
        """Searched strategies that differ only in their rule and threshold share one search."""
        shared: dict[str, dict[str, Rule]] = {}
        for name, own in self.strategies.items():
            if own.select:
                keys = own.model_dump_json(exclude_unset=True, exclude={"select", "threshold"})
                shared.setdefault(keys, {})[name] = own.select
        return list(shared.values())

    def search_of(self, strategy: str) -> Search:
        try:
            return self.search.overridden_by(self.strategies[strategy].search)
        except ValidationError as error:
            raise ValueError(f"search.network: {error.errors()[0]['ctx']['error']}") from None

    @cached_property
    def candidates(self) -> dict[str, list[Candidate]]:
        """By searched strategy."""
        drawn: dict[str, list[Candidate]] = {}
        for rules in self.searches:
            name = next(iter(rules))
            try:
                drawn |= dict.fromkeys(rules, draw_candidates(self.strategies[name], self.search_of(name), self.seed))
            except ValueError as error:
                raise ValueError(f"strategies.{name}: {error}") from None
        return drawn

    def forms(self, strategy: str) -> list[Strategy]:
        """A searched strategy's candidates, or else the strategy itself."""
        return [one.strategy for one in self.candidates.get(strategy, ())] or [self.strategies[strategy]]

    @property
    def widest_wave(self) -> int:
        """The most jobs that can run side by side."""
        ordinary = self.split.folds * sum(not own.select for own in self.strategies.values())
        return self.split.runs * (ordinary + sum(len(self.candidates[next(iter(one))]) for one in self.searches))

    def recipe(self, own: Strategy, stage: Stage | None = None, *, has_boxes: bool = False) -> Recipe:
        """For a stage, or else for the target. Frozen layers are each one's own."""
        assert own.network is not None
        head, preprocessing, augmentation, training = self.head, self.preprocessing, self.augmentation, self.training
        for inner in (own, stage) if stage else (own,):
            head = head.overridden_by(inner.head)
            preprocessing = preprocessing.overridden_by(inner.preprocessing)
            augmentation = augmentation.overridden_by(inner.augmentation)
            training = training.overridden_by(inner.training)
        published = isinstance(own.network, str) and own.start != RANDOM
        return Recipe(
            network=own.network,
            freeze=(stage or own).freeze,
            head=head,
            preprocessing=preprocessing.settled(has_boxes=has_boxes, published_weights=published),
            augmentation=augmentation,
            training=training.model_copy(update={"epochs": min(training.epochs, self.training.epochs)}),
        )

    def weights_of(self, own: Strategy) -> str:
        """[weights] says where a network's ImageNet weights are, for every strategy at once."""
        return self.weights.get(str(own.network).split(".")[0], IMAGENET) if own.start == IMAGENET else own.start

    def threshold_rule(self, strategy: str) -> str:
        own = self.strategies[strategy]
        return own.threshold or ("f2" if own.select == "f2" else self.evaluation.threshold)
