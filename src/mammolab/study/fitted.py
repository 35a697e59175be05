"""Finished jobs as a model's predictions. A model has one member, or one a fold."""

import json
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
from mammolab.study.work import store_scores
from mammolab.training.job import Job, Outcome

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


def stored_test_scores(fit: Fit) -> np.ndarray | None:
    """They are kept beside the job, so that its weights need not be."""
    try:
        return np.array(json.loads(_scores_file(fit).read_text(encoding="utf-8")))
    except (OSError, ValueError):
        return None


def score_test_rows(fits: list[Fit], runner: Runner) -> None:
    runner.make_files(
        {
            _scores_file(fit): partial(store_scores, fit.job, list(fit.samples[fit.rows["test"].index]))
            for fit in fits
            if stored_test_scores(fit) is None
        }
    )


def predictions_of(plan: Plan, fitted: Fitted) -> pd.DataFrame:
    raw = [scores for member in fitted.members if (scores := stored_test_scores(member)) is not None]
    table = _table(plan, fitted.members, fitted.fit.rows["test"], fitted.readout.scores(raw))
    return fitted.readout.finished(table.assign(split="test"))


def _scores_file(fit: Fit) -> Path:
    outcome, samples = fit.job.outcome(), fit.samples[fit.rows["test"].index]
    key = digest(outcome and outcome.weights_digest, [[view.content for view in sample] for sample in samples])
    return fit.job.folder / f"scores-{key}.json"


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
