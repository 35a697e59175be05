"""Finished jobs as a model's predictions. A model has one member, or one a fold."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mammolab.evaluation.reader import most_suspicious
from mammolab.files.digest import digest
from mammolab.model.readout import Readout
from mammolab.model.score_columns import with_scores
from mammolab.stats.calibration import Calibration
from mammolab.study.plan import Fit, Plan
from mammolab.study.runner import Runner
from mammolab.study.work import store_scores, stored
from mammolab.training.job import Job, Outcome, Sample

_FIRST_COLUMNS = ["strategy", "task", "run", "id", "path", "patient", "exam", "side", "view"]


@dataclass(frozen=True)
class Fitted:
    members: list[Fit]
    outcomes: list[Outcome]
    readout: Readout
    validation: pd.DataFrame
    """Each member's scores of its own held-out rows."""

    @property
    def fit(self) -> Fit:
        """For all that the members share."""
        return self.members[0]

    @property
    def jobs(self) -> list[Job]:
        return [member.job for member in self.members]


def settle(plan: Plan, members: list[Fit], outcomes: list[Outcome]) -> Fitted:
    """Make the last choices, from validation rows alone."""
    calibrations, tables = [], []
    for fit, outcome in zip(members, outcomes, strict=True):
        calibration = Calibration.fit(np.array(fit.job.validation.classes), outcome.validation_scores)
        table = _table(plan, members, fit.rows["validation"], calibration.apply(outcome.validation_scores))
        calibrations.append(calibration)
        tables.append(table.assign(fold=fit.fold) if len(members) > 1 else table)
    validation, name = pd.concat(tables).sort_index().assign(split="validation"), members[0].strategy
    if plan.contests:
        validation["optimistic"] = plan.study.strategies[name].select is not None
    readout = Readout(members=tuple(calibrations)).fitted_to(validation, plan.study.threshold_rule(name))
    return Fitted(members, outcomes, readout, readout.finished(validation))


def has_test_scores(members: list[Fit]) -> bool:
    """They are kept beside the jobs, so that their weights need not be."""
    return all(stored(file) is not None for file in _score_files(members))


def score_test_rows(models: list[Fitted], runner: Runner) -> None:
    runner.make_files(
        {
            file: partial(store_scores, fitted.jobs, samples)
            for fitted in models
            for file, samples in _score_files(fitted.members).items()
            if stored(file) is None
        }
    )


def predictions_of(plan: Plan, fitted: Fitted) -> pd.DataFrame:
    raw = np.concatenate([scores for file in _score_files(fitted.members) if (scores := stored(file)) is not None], 1)
    table = _table(plan, fitted.members, fitted.fit.rows["test"], fitted.readout.scores(raw))
    return fitted.readout.finished(table.assign(split="test"))


def _score_files(members: list[Fit]) -> dict[Path, list[Sample]]:
    """A share of the test rows lies beside each member's job, so that workers can score side by side."""
    weights = [(outcome := member.job.outcome()) and outcome.weights_digest for member in members]
    samples, files = members[0].samples[members[0].rows["test"].index], {}
    for member, rows in zip(members, np.array_split(samples.index, len(members)), strict=True):
        if share := list(samples[rows]):
            key = digest(weights, [[view.content for view in sample] for sample in share])
            files[member.job.folder / f"scores-{key}.json"] = share
    return files


def _table(plan: Plan, members: list[Fit], rows: pd.DataFrame, scores: np.ndarray) -> pd.DataFrame:
    fit = members[0]
    table = with_scores(rows, scores, plan.study.tasks[fit.task]).sort_index()
    trained = pd.concat([member.rows["train"]["linked_patient"] for member in members]).nunique()
    table = table.assign(**fit.place, level=fit.level, training_patients=trained)
    if fit.level == "breast" and (reader := plan.study.evaluation.reader):  # one row stands for both views
        table[reader.column] = most_suspicious(plan.target.rows, reader)
    if "label" in table:
        table["breast_label"] = plan.target.breast_labels
    return table[list(dict.fromkeys([*_FIRST_COLUMNS, *table]))]
