"""Scoring files with a saved model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mammolab.cohort.inputs import Inputs, cohort_of
from mammolab.cohort.table import Cohort
from mammolab.evaluation.thresholds import decided
from mammolab.imaging.cache import Cached, prepare_all
from mammolab.model.description import WEIGHTS, Description, read_description
from mammolab.model.score_columns import with_scores
from mammolab.model.seen import find_record, has_seen
from mammolab.progress import say
from mammolab.settings.study import Compute


def load_model(path: str | Path) -> "Model":
    """Open a folder such as RUN/models/<strategy>/<task>. It needs no network and runs no code from there."""
    return Model(Path(path), read_description(Path(path)))


@dataclass(frozen=True)
class Model:
    folder: Path
    description: Description

    def predict(self, inputs: Inputs) -> pd.DataFrame:
        """Score a cohort (a file or a DataFrame), an image, a list of images or a folder: one row an input.

        An input that cannot be read has no score, and its `problem` says why.
        """
        cohort, about = cohort_of(inputs), self.description
        prepared = prepare_all(cohort.inputs(), about.recipe.preprocessing)
        readable = [index for index, one in enumerate(prepared) if isinstance(one, Cached)]
        scores = np.full((len(prepared), len(about.task.groups)), np.nan)
        if readable:
            scores[readable] = self._score([one for one in prepared if isinstance(one, Cached)])
        table = with_scores(cohort.cells, scores, about.task)
        if about.thresholds:
            table = decided(table, about.thresholds)
        problems = ["" if isinstance(one, Cached) else str(one) for one in prepared]
        if failed := len(prepared) - len(readable):
            say(f"{failed} of {len(prepared)} inputs have no score; the problem column says why.")
        if "truth" in table and (unknown := table["truth"].isna().sum()):
            say(f"{unknown} rows have no truth: their {about.task.column} is in none of this model's classes.")
        return table.assign(level=about.level, seen=self._seen(cohort), problem=problems).reset_index(drop=True)

    def _score(self, inputs: Sequence[Cached]) -> np.ndarray:
        from mammolab.training.scoring import score_samples

        about = self.description
        samples = [(one,) for one in inputs]
        return score_samples(about.recipe, len(about.task.groups), self.folder / WEIGHTS, samples, Compute())

    def _seen(self, cohort: Cohort) -> pd.Series | str:
        record = find_record(self.folder, self.description)
        if record is None:
            say("The model's run folder is not at hand, so overlap with its training patients is unchecked.")
            return "unchecked"
        seen = has_seen(record, cohort.cells)
        if seen.any():
            say(
                f"{seen.sum()} of {len(seen)} rows are of patients whom the model has seen; evaluate leaves "
                "them out. If other women merely have the same ids, give this cohort a source column."
            )
        return seen.map({True: "yes", False: "no"})
