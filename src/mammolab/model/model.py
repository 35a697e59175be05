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
        (cohort, problems), about = cohort_of(inputs), self.description
        fit = cohort.only(problems == "")
        entries = pd.Series(prepare_all(fit.inputs(), about.recipe.preprocessing), fit.cells.index, dtype=object)
        failed = entries.map(lambda entry: not isinstance(entry, Cached)).astype(bool)
        problems.update(entries[failed].map(str))
        entries, scores = entries[~failed], np.full((len(problems), len(about.task.groups)), np.nan)
        if len(entries):
            scores[problems == ""] = self._score(list(entries))
        table = with_scores(cohort.cells, scores, about.task)
        if about.thresholds:
            table = decided(table, about.thresholds)
        doubts = entries.map(lambda entry: entry.doubts).reindex(table.index, fill_value="")
        counts = {
            "have no score; the problem column says why": problems != "",
            "have an implausible breast mask; see the doubts column": doubts != "",
            f"have no truth: their {about.task.column} is in none of this model's classes": table.get(
                "truth", problems
            ).isna(),
        }
        for remark, rows in counts.items():
            if rows.any():
                say(f"{rows.sum():,} of {len(rows):,} rows {remark}.")
        flags = {"seen": self._seen(cohort), "doubts": doubts, "problem": problems}
        return table.assign(level=about.level, **flags).reset_index(drop=True)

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
