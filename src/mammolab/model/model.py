"""Scoring files with a saved model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from pathlib import Path

import numpy as np
import pandas as pd

from mammolab.cohort.duplicates import is_linked, link_patients
from mammolab.cohort.inputs import Scorable, cohort_of
from mammolab.cohort.table import Cohort, picture_names
from mammolab.cohort.views import UNPAIRED, pair_views, stacked
from mammolab.files.claims import Claim
from mammolab.files.parallel import in_threads
from mammolab.model.description import Description, level_of, read_description, weights_files
from mammolab.model.explanation import write_explanation
from mammolab.model.score_columns import with_scores
from mammolab.model.seen import find_seen
from mammolab.networks.own_function import import_function
from mammolab.progress import say
from mammolab.settings.errors import ModelError
from mammolab.settings.recipe import is_users_own
from mammolab.settings.study import Compute
from mammolab.training.job import Sample


def load_model(path: str | Path, *, network: str | Callable | None = None) -> "Model":
    """Open a folder such as RUN/models/<strategy>/<task>. It downloads nothing and runs no code from there.

    A model of your own network needs `network`: its function, or the name module:function.
    """
    description = read_description(Path(path))
    name = description.recipe.network
    if is_users_own(name) and network is None:
        raise ModelError(
            f'This model\'s network is the function "{name}", and loading a model runs no code of its own accord. '
            f"Pass it as load_model(path, network=function), or with --network {name}."
        )
    function = import_function(network, [Path.cwd()]) if isinstance(network, str) else network
    return Model(Path(path), description, function if is_users_own(name) else None)


@dataclass(frozen=True)
class Model:
    folder: Path
    description: Description
    network: Callable | None = None

    @property
    def weights(self) -> list[Path]:
        return weights_files(self.folder, self.description)

    def predict(self, inputs: Scorable, *, explain: str | Path | None = None, overwrite: bool = False) -> pd.DataFrame:
        """Score a cohort (a file or a DataFrame), an image, a list of images or a folder: one row an input.

        An input that cannot be read has no score, and its `problem` says why. `explain` is a folder for heat maps.
        """
        (cohort, problems), about = cohort_of(inputs), self.description
        sources = {"model": [about.weights_digests[0]]}
        maps = None if explain is None else Claim(Path(explain), "predict", sources, overwrite)
        if maps:
            maps.check()
        entries, unreadable = cohort.only(problems == "").prepared(about.recipe.preprocessing)
        problems.update(unreadable)
        cohort = replace(cohort, cells=_with_links(cohort.cells, entries))
        scores = np.full((len(problems), len(about.task.groups)), np.nan)
        samples = self._samples(cohort.cells.loc[entries.index], entries)
        problems[entries.index.difference(samples.index)] = UNPAIRED
        if len(samples):
            scores[problems.index.get_indexer(samples.index)] = self._score(list(samples))
        table = about.readout.finished(with_scores(cohort.cells, scores, about.task))
        if maps:
            classes = pd.Series(scores.argmax(1), problems.index)[samples.index]
            with maps.held():
                table = table.join(self._explain(maps.folder, cohort.cells, entries, samples, classes))
        unlike = self._unlike(cohort.cells, entries)
        doubts = entries.map(lambda entry: entry.doubts).reindex(table.index, fill_value="")
        counts = {
            "have no score; the problem column says why": problems != "",
            "have an implausible breast mask; see the doubts column": doubts != "",
            "are unlike the training data; see the unlike column": unlike != "",
            f"have no truth: their {about.task.column} is in none of this model's classes": table.get(
                "truth", problems
            ).isna(),
        }
        for remark, rows in counts.items():
            if rows.any():
                say(f"{rows.sum():,} of {len(rows):,} rows {remark}.")
        flags = {"seen": self._seen(cohort, entries), "doubts": doubts, "unlike": unlike, "problem": problems}
        if about.leaky:
            flags["leaky"] = True
        level = level_of(about.recipe.preprocessing, of_lesions=cohort.has_boxes)
        return table.assign(level=level, **flags).reset_index(drop=True)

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
        classes = len(about.task.groups)
        raw = score_samples(about.recipe, classes, self.weights, samples, Compute(), self.network)
        return about.readout.scores(raw)

    def _unlike(self, rows: pd.DataFrame, entries: pd.Series) -> pd.Series:
        about, has_no_box = self.description, rows.reindex(columns=["x"])["x"].isna()
        is_crop = has_no_box & (about.recipe.preprocessing.region == "lesion")
        found = [about.training_range.unlike(entry, is_taken_for_a_crop=is_crop[row]) for row, entry in entries.items()]
        return pd.Series(found, entries.index, dtype=str).reindex(rows.index, fill_value="")

    def _explain(
        self, folder: Path, rows: pd.DataFrame, entries: pd.Series, samples: pd.Series, classes: pd.Series
    ) -> pd.DataFrame:
        from mammolab.model.evidence import evidence_maps

        recipe, count = self.description.recipe, len(self.description.task.groups)
        files = picture_names(rows.loc[samples.index]).map(lambda name: folder.absolute() / name)
        if samples.empty:
            return pd.DataFrame()
        maps = evidence_maps(recipe, count, self.weights, list(samples), list(classes), Compute(), self.network)
        if maps[0].size == 1:
            raise ModelError("This network has no feature map that a heat map could be drawn from.")
        pictures = [
            partial(write_explanation, files[row], Path(rows["path"][row]), entries[row], evidence, recipe)
            for row, evidence in zip(samples.index, maps, strict=True)
        ]
        peaks = in_threads(call, pictures, "Drawing heat maps")
        return pd.DataFrame(peaks, samples.index, ["peak_x", "peak_y"]).assign(heat_map=files.map(str))

    def _seen(self, cohort: Cohort, entries: pd.Series) -> pd.Series | str:
        record = find_seen(self.folder, self.description)
        if record is None:
            say("The model's run folder is not at hand, so overlap with its training patients is unchecked.")
            return "unchecked"
        seen = record.includes(cohort.cells, entries)
        if seen.any():
            say(
                f"{seen.sum()} of {len(seen)} rows are of patients whom the model has seen; evaluate leaves "
                "them out. If other women merely have the same ids, give this cohort a source column, as with "
                "mammolab cohort --source HOSPITAL."
            )
        return seen.map({True: "yes", False: "no" if self.description.seen_is_complete else "unchecked"})


def _with_links(rows: pd.DataFrame, entries: pd.Series) -> pd.DataFrame:
    """Ids that share an image are one patient, for `seen` and for the intervals of `evaluate`."""
    groups = link_patients({"cohort": (rows, entries)})["cohort"]
    return rows.assign(linked_patient=groups) if is_linked(rows, groups).any() else rows
