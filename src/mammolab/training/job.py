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
from mammolab.settings.recipe import Recipe

# Raise it with any change to the weights that the same job gives.
_TRAINING_VERSION = 1

Sample = tuple[Cached, ...]
"""The views that a network sees at once."""


@dataclass(frozen=True)
class Examples:
    samples: tuple[Sample, ...]
    classes: tuple[int, ...]

    def content(self) -> str:
        return digest([[view.content for view in sample] for sample in self.samples], self.classes)


@dataclass(frozen=True)
class Outcome:
    history: pd.DataFrame
    """One row an epoch."""
    best_epoch: int
    validation_scores: np.ndarray
    """Rows × classes, from the best checkpoint."""
    machine: dict[str, str]


@dataclass(frozen=True)
class Job:
    """It has no place for test rows, so no fitting code can see them."""

    training: Examples
    validation: Examples
    class_count: int
    recipe: Recipe
    seed: int
    store: Path

    @cached_property
    def key(self) -> str:
        rows = self.training.content(), self.validation.content(), self.class_count
        return digest(_TRAINING_VERSION, rows, self.recipe.model_dump(mode="json"), self.seed)

    @property
    def folder(self) -> Path:
        return self.store / self.key

    @property
    def weights(self) -> Path:
        return self.folder / "weights.safetensors"

    def outcome(self) -> Outcome | None:
        """None unless the job finished and its files are whole."""
        try:
            saved = json.loads((self.folder / "outcome.json").read_text(encoding="utf-8"))
            if saved["weights"] != file_digest(self.weights):
                return None
        except (OSError, ValueError):
            return None
        history, scores = pd.DataFrame(saved["history"]), np.array(saved["validation_scores"])
        return Outcome(history, saved["best_epoch"], scores, saved["machine"])

    def finish(self, outcome: Outcome) -> None:
        """To be called once the weights are in place."""
        saved = {
            "weights": file_digest(self.weights),
            "history": outcome.history.to_dict("list"),
            "best_epoch": outcome.best_epoch,
            "validation_scores": outcome.validation_scores.tolist(),
            "machine": outcome.machine,
        }
        write_text(self.folder / "outcome.json", json.dumps(saved))
