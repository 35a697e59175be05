"""A study's models, as folders that can be sent to others."""

import json
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from mammolab.cohort.labels import classes_of
from mammolab.imaging.cache import PIPELINE_VERSION
from mammolab.model.card import model_card
from mammolab.model.description import DESCRIPTION, Description, remove_model, save_model
from mammolab.model.seen import write_seen
from mammolab.model.training_range import TrainingRange
from mammolab.report.answer import SYNTHETIC
from mammolab.report.lineage import lineage
from mammolab.study.fitted import Fitted
from mammolab.study.plan import Plan
from mammolab.study.records import seen_by_run


def save_models(plan: Plan, kept: list[Fitted], metrics: pd.DataFrame, cautions: list[str], out: Path) -> None:
    seen_digest, study = write_seen(out, seen_by_run(plan)), plan.study
    folders = {_folder(out, one.fit.strategy, one.fit.task, one.fit.run): one for one in kept}
    _remove_earlier_models(out, set(folders))
    cautions = [SYNTHETIC] * study.synthetic + cautions
    by_model, range_of = metrics.groupby(["strategy", "task", "run"]), lru_cache(TrainingRange.of)
    for folder, one in folders.items():
        fit = one.fit
        description = Description(
            mammolab=version("mammolab"),
            libraries={name: version(name) for name in ("torch", "timm")},
            pipeline=PIPELINE_VERSION,
            strategy=fit.strategy,
            task_name=fit.task,
            run=fit.run,
            lineage=lineage(study, fit.settings),
            licence=fit.origin.licence,
            leaky=study.split.is_leaky,
            seen_is_complete=not fit.origin.is_unchecked,
            task=study.tasks[fit.task],
            level=fit.level,
            recipe=fit.job.recipe,
            threshold_rule=study.threshold_rule(fit.strategy),
            readout=one.readout,
            training_range=range_of(tuple(view for sample in fit.job.training.samples for view in sample)),
            weights_digests=tuple(outcome.weights_digest for outcome in one.outcomes),
            seen_digest=seen_digest,
        )
        own = by_model.get_group((fit.strategy, fit.task, str(fit.run)))
        card = model_card(description, _counts(plan, one), own, tested=study.evaluation.test, cautions=cautions)
        save_model(folder, description, [job.weights for job in one.jobs], card)


def _folder(out: Path, strategy: str, task: str, run: int) -> Path:
    folder = out / "models" / strategy / task
    return folder if run == 1 else folder / f"run-{run}"


def _remove_earlier_models(out: Path, current: set[Path]) -> None:
    """Those of an earlier version of the study would pass for this one's. A user's copy has another name, and stays."""
    for folder in sorted({file.parent for file in (out / "models").rglob(DESCRIPTION)} - current, reverse=True):
        with suppress(ValueError, KeyError, TypeError):
            saved = json.loads((folder / DESCRIPTION).read_bytes())
            if folder == _folder(out, saved["strategy"], saved["task_name"], saved["run"]):
                remove_model(folder)
                with suppress(OSError):  # each goes only if it is empty
                    folder.rmdir()
                    folder.parent.rmdir()


def _counts(plan: Plan, fitted: Fitted) -> pd.DataFrame:
    rows, task = fitted.fit.rows, plan.study.tasks[fitted.fit.task]
    parts = {"Training": rows["train"], "Validation": rows["validation"]}
    if len(fitted.members) > 1:
        parts = {"Training and validation, in folds": pd.concat(parts.values())}
    if plan.study.evaluation.test:
        parts["Test"] = rows["test"]
    return pd.DataFrame(
        {
            "Split": name,
            "Class": task.class_names[number],
            "Patients": own["linked_patient"].nunique(),
            "Rows": len(own),
        }
        for name, part in parts.items()
        for number, own in part.groupby(classes_of(part, task))
    )
