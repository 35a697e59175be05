"""The tables that say what a study did: its splits, jobs and learning curves."""

from collections.abc import Iterator

import pandas as pd

from mammolab.cohort.exclusions import exclusion_table
from mammolab.cohort.labels import severity_of
from mammolab.model.seen import Seen
from mammolab.study.plan import Plan
from mammolab.study.stages import StageFit
from mammolab.training.job import Job

_OF_A_ROW = ("id", "path", "source", "patient", "linked_patient", "label")
ALL_TASKS = "all"


def split_table(plan: Plan) -> pd.DataFrame:
    """With folds, a row outside the test is `train`, and its `fold` is the one that it validates."""
    listed, tables = plan.target.rows.filter(_OF_A_ROW).sort_index(), []
    for run, folds in plan.splits.items():
        table = listed.assign(split=next(iter(folds.values())))
        if len(folds) > 1:
            fold = (pd.DataFrame(folds) == "validation").idxmax(axis=1).astype("Int64").mask(plan.is_test(run))
            table = table.assign(split=table["split"].replace("validation", "train"), fold=fold)
        tables.append(table.assign(run=run)[["run", *table]])
    return pd.concat(tables, ignore_index=True)


def stage_split_table(plan: Plan) -> pd.DataFrame:
    """By job, since strategies and runs share them; jobs.csv says whose each is."""
    stages = {stage.job.key: stage for stage in plan.stages}
    tables = [
        one.rows.filter([*_OF_A_ROW, "split"]).assign(cohort=one.stage.data, job=key) for key, one in stages.items()
    ]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def exclusions(plan: Plan) -> pd.DataFrame:
    return exclusion_table(plan.exclusions).drop_duplicates(ignore_index=True)


def doubtful_masks(plan: Plan) -> pd.DataFrame:
    return pd.concat([material.doubtful_masks() for material in plan.materials.values()], ignore_index=True)


def label_counts(plan: Plan) -> pd.DataFrame:
    """The pre-training paper's Table 1. A patient counts under her most severe label."""
    rows, tasks = plan.target.rows, plan.study.tasks.values()
    labels = rows["label" if any(task.column == "label" for task in tasks) else next(iter(tasks)).column]
    worst = severity_of(rows, tasks).groupby(rows["linked_patient"]).idxmax()
    counts = pd.DataFrame({"patients": labels[worst].value_counts(), "rows": labels.value_counts()})
    return counts.replace(float("nan"), 0).astype(int).rename_axis("label").reset_index()


def job_table(plan: Plan) -> pd.DataFrame:
    records = []
    for place, job in _placed_jobs(plan):
        size = {"training_rows": len(job.training.classes), "validation_rows": len(job.validation.classes)}
        state: dict[str, object] = {"state": "to do"}
        if outcome := job.outcome():
            best = outcome.history["validation_auc"].max()
            state = {"state": "done", "best_epoch": outcome.best_epoch, "validation_auc": best, **outcome.machine}
        records.append(place | {"job": job.key, **size, "epochs": job.recipe.training.epochs} | state)
    table = pd.DataFrame(records)
    table["held_out_patients"] = pd.Series([stage.held_out_patients for stage in plan.stages], dtype="Int64")
    return table


def history_table(plan: Plan) -> pd.DataFrame:
    histories = [
        pd.DataFrame(place, outcome.history.index)
        .join(outcome.history)
        .assign(kept=outcome.history["epoch"] == outcome.best_epoch)
        for place, job in _placed_jobs(plan)
        if (outcome := job.outcome())
    ]
    return pd.concat(histories, ignore_index=True)


def seen_by_run(plan: Plan) -> dict[int, list[Seen]]:
    """Whom any strategy has trained or validated on, in any stage."""
    target, of_stage = plan.target, dict[str, Seen]()

    def seen_in(stage: StageFit) -> Seen:
        if stage.job.key not in of_stage:
            material = plan.materials[stage.stage.data]
            rows = material.rows.loc[material.entries.index]
            of_stage[stage.job.key] = Seen.of(
                rows[rows["linked_patient"].isin(stage.rows["linked_patient"])], material.entries
            )
        return of_stage[stage.job.key]

    return {
        run: [
            Seen.of(target.rows[~plan.is_test(run)], target.entries),
            *{stage.job.key: seen_in(stage) for stage in plan.stages if stage.run == run}.values(),
            *(origin.seen for origin in plan.origins.values() if origin.seen),
        ]
        for run in plan.splits
    }


def _placed_jobs(plan: Plan) -> Iterator[tuple[dict[str, object], Job]]:
    for part in plan.parts:
        task, stage = (ALL_TASKS, part.name) if isinstance(part, StageFit) else (part.task, "target")
        place: dict[str, object] = {"strategy": part.strategy, "task": task, "run": part.run, "stage": stage}
        yield place | ({"fold": part.fold} if part.fold else {}), part.job
