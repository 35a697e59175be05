"""A finished job as a saved model and its predictions."""

import json
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from mammolab.evaluation.thresholds import decided, fit_thresholds
from mammolab.files.digest import digest
from mammolab.model.description import Description, save_model
from mammolab.model.score_columns import with_scores
from mammolab.report.lineage import lineage
from mammolab.study.plan import Fit, Plan
from mammolab.study.runner import Runner
from mammolab.study.work import store_scores
from mammolab.training.job import Outcome

_FIRST_COLUMNS = ["strategy", "task", "run", "id", "path", "patient", "exam", "side", "view"]


@dataclass(frozen=True)
class Fitted:
    fit: Fit
    outcome: Outcome
    validation: pd.DataFrame
    thresholds: dict[str, float]


def settle(plan: Plan, fit: Fit, outcome: Outcome) -> Fitted:
    """Make the last choices, from validation rows alone."""
    validation = _table(plan, fit, "validation", outcome.validation_scores)
    if plan.contests:
        validation["optimistic"] = plan.study.strategies[fit.strategy].select is not None
    thresholds = fit_thresholds(validation, plan.study.threshold_rule(fit.strategy))
    return Fitted(fit, outcome, decided(validation, thresholds) if thresholds else validation, thresholds)


def model_folder(out: Path, fit: Fit) -> Path:
    folder = out / "models" / fit.strategy / fit.task
    return folder if fit.run == 1 else folder / f"run-{fit.run}"


def save(plan: Plan, fitted: Fitted, folder: Path, seen_digest: str) -> None:
    fit = fitted.fit
    description = Description(
        mammolab=version("mammolab"),
        strategy=fit.strategy,
        run=fit.run,
        lineage=lineage(plan.study, fit.settings),
        leaky=plan.study.split.is_leaky,
        seen_is_complete=not plan.origins[fit.strategy].is_unchecked,
        task=plan.study.tasks[fit.task],
        level=fit.level,
        recipe=fit.job.recipe,
        threshold_rule=plan.study.threshold_rule(fit.strategy),
        thresholds=fitted.thresholds,
        weights_digest=fitted.outcome.weights_digest,
        seen_digest=seen_digest,
    )
    save_model(folder, description, fit.job.weights)


def stored_test_scores(fit: Fit) -> np.ndarray | None:
    """They are kept beside the job, so that its weights need not be."""
    try:
        return np.array(json.loads(_scores_file(fit).read_text(encoding="utf-8")))
    except (OSError, ValueError):
        return None


def score_test_rows(fits: list[Fit], runner: Runner) -> None:
    waiting = {_scores_file(fit): fit for fit in fits if stored_test_scores(fit) is None}
    runner.make_files(
        {
            file: partial(store_scores, fit.job, list(fit.samples[fit.rows["test"].index]))
            for file, fit in waiting.items()
        }
    )


def predictions_of(plan: Plan, fitted: Fitted) -> pd.DataFrame:
    scores = stored_test_scores(fitted.fit)
    assert scores is not None
    table = _table(plan, fitted.fit, "test", scores)
    return decided(table, fitted.thresholds) if fitted.thresholds else table


def _scores_file(fit: Fit) -> Path:
    outcome, samples = fit.job.outcome(), fit.samples[fit.rows["test"].index]
    key = digest(outcome and outcome.weights_digest, [[view.content for view in sample] for sample in samples])
    return fit.job.folder / f"scores-{key}.json"


def _table(plan: Plan, fit: Fit, split: str, scores: np.ndarray) -> pd.DataFrame:
    table = with_scores(fit.rows[split], scores, plan.study.tasks[fit.task]).sort_index()
    trained = fit.rows["train"]["linked_patient"].nunique()
    table = table.assign(**fit.place, level=fit.level, split=split, training_patients=trained)
    if "label" in table:
        table["breast_label"] = plan.target.breast_labels
    return table[list(dict.fromkeys([*_FIRST_COLUMNS, *table]))]
