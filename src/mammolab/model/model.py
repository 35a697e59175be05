"""Scoring files with a saved model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mammolab.cohort.inputs import Inputs, cohort_of
from mammolab.cohort.table import Cohort
from mammolab.cohort.views import UNPAIRED, pair_views, stacked
from mammolab.evaluation.thresholds import decided
from mammolab.imaging.cache import Cached, prepare_all
from mammolab.model.description import WEIGHTS, Description, read_description
from mammolab.model.score_columns import with_scores
from mammolab.model.seen import find_seen
from mammolab.progress import say
from mammolab.settings.errors import ModelError
from mammolab.settings.recipe import is_users_own
from mammolab.settings.study import Compute
from mammolab.training.job import Sample


def load_model(path: str | Path, *, network: Callable | None = None) -> "Model":
    """Open a folder such as RUN/models/<strategy>/<task>. It downloads nothing and runs no code from there.

    A model of your own network needs its function as `network`.
    """
    description = read_description(Path(path))
    name = description.recipe.network
    if is_users_own(name) and network is None:
        raise ModelError(
            f'This model\'s network is the function "{name}", and loading a model runs no code of its own accord. '
            f"Pass it as load_model(path, network=function), or with --network {name}."
        )
    return Model(Path(path), description, network if is_users_own(name) else None)


@dataclass(frozen=True)
class Model:
    folder: Path
    description: Description
    network: Callable | None = None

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
        samples = self._samples(cohort.cells.loc[entries.index], entries)
        problems[entries.index.difference(samples.index)] = UNPAIRED
        if len(samples):
            scores[problems.index.get_indexer(samples.index)] = self._score(list(samples))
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
        flags = {"seen": self._seen(cohort, entries), "doubts": doubts, "problem": problems}
        if about.leaky:
            flags["leaky"] = True
        return table.assign(level=about.level, **flags).reset_index(drop=True)

    def _samples(self, rows: pd.DataFrame, entries: pd.Series) -> pd.Series:
        """Both rows of a pair get the pair's sample."""
        if self.description.recipe.preprocessing.views == "single":
            return entries.map(lambda entry: (entry,))
        pairs = pair_views(rows)
        samples = stacked(pairs, entries)
        return pd.concat([samples, samples.set_axis(pairs["CC"])])

    def _score(self, samples: Sequence[Sample]) -> np.ndarray:
        from mammolab.training.scoring import score_samples

        about = self.description
        return score_samples(
            about.recipe, len(about.task.groups), self.folder / WEIGHTS, samples, Compute(), self.network
        )

    def _seen(self, cohort: Cohort, entries: pd.Series) -> pd.Series | str:
        record = find_seen(self.folder, self.description)
        if record is None:
            say("The model's run folder is not at hand, so overlap with its training patients is unchecked.")
            return "unchecked"
        seen = record.includes(cohort.cells, entries)
        if seen.any():
            say(
                f"{seen.sum()} of {len(seen)} rows are of patients whom the model has seen; evaluate leaves "
                "them out. If other women merely have the same ids, give this cohort a source column."
            )
        return seen.map({True: "yes", False: "no" if self.description.seen_is_complete else "unchecked"})
