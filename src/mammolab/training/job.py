"""The one kind of training job, and what it leaves on disk."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from mammolab.files.atomic import write_text
from mammolab.files.digest import digest, file_digest
from mammolab.imaging.cache import Cached
from mammolab.networks.own_function import OwnNetwork
from mammolab.settings.recipe import Recipe

# Raise it with any change to the weights that the same job gives, a changed default included.
_TRAINING_VERSION = 4

Sample = tuple[Cached, ...]
"""The views that a network sees at once."""


def frozen_folder(store: Path) -> Path:
    """For the outputs of frozen layers, which jobs share while a study runs."""
    return store / "frozen"


@dataclass(frozen=True)
class Examples:
    samples: tuple[Sample, ...]
    classes: tuple[int, ...]

    @cached_property
    def content(self) -> str:
        return digest([[view.content for view in sample] for sample in self.samples], self.classes)


@dataclass(frozen=True)
class GivenWeights:
    """A starting checkpoint that no job of this study makes."""

    weights: Path

    @cached_property
    def key(self) -> str:
        return file_digest(self.weights)


@dataclass(frozen=True)
class Outcome:
    history: pd.DataFrame
    """One row an epoch."""
    best_epoch: int
    validation_scores: np.ndarray
    """Rows × classes, from the best checkpoint."""
    machine: dict[str, str]
    weights_digest: str


@dataclass(frozen=True, eq=False)
class Job:
    """It has no place for test rows, so no fitting code can see them."""

    training: Examples
    validation: Examples
    class_count: int
    recipe: Recipe
    seed: int
    store: Path
    start: "Job | GivenWeights | None" = None
    function: OwnNetwork | None = None

    @cached_property
    def key(self) -> str:
        rows = self.training.content, self.validation.content, self.class_count
        origin = self.start and self.start.key, self.function and self.function.source
        # Without the defaults, so that a setting added in a later release leaves finished jobs valid.
        recipe = self.recipe.model_dump(mode="json", exclude_defaults=True)
        return digest(_TRAINING_VERSION, rows, recipe, self.seed, origin)

    @property
    def folder(self) -> Path:
        return self.store / self.key

    @property
    def weights(self) -> Path:
        return self.folder / "weights.safetensors"

    @property
    def outcome_file(self) -> Path:
        return self.folder / "outcome.json"

    def chain(self) -> list["Job"]:
        """The stages that lead to this job, and the job itself."""
        return [*(self.start.chain() if isinstance(self.start, Job) else ()), self]

    def outcome(self) -> Outcome | None:
        """None unless the job has finished. Its weights may have been removed since."""
        try:
            saved = json.loads(self.outcome_file.read_text(encoding="utf-8"))
        except (OSError, ValueError):
            return None
        tables = {"history": pd.DataFrame(saved["history"]), "validation_scores": np.array(saved["validation_scores"])}
        return Outcome(**saved | tables)

    def has_weights(self) -> bool:
        """Whether it has finished and its weights are there, whole."""
        outcome = self.outcome()
        return outcome is not None and self.weights.is_file() and file_digest(self.weights) == outcome.weights_digest

    def finish(self, outcome: Outcome) -> None:
        tables = {"history": outcome.history.to_dict("list"), "validation_scores": outcome.validation_scores.tolist()}
        write_text(self.outcome_file, json.dumps(vars(outcome) | tables))
