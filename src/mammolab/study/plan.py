"""From a study to its jobs. Everything that can be refused is refused here, before any training."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mammolab.cohort.duplicates import link_patients
from mammolab.cohort.exclusions import excluded, exclusion_table
from mammolab.cohort.labels import NO_CLASS, check_labels, classes_of, severity_of
from mammolab.cohort.splits import SPLIT_NAMES, draw_splits, given_splits, leaks_through_images
from mammolab.cohort.table import read_cohort
from mammolab.cohort.vocabulary import patient_keys
from mammolab.files.digest import derived_seed
from mammolab.settings.errors import TableError
from mammolab.settings.study import TARGET, Study
from mammolab.study.material import Material, prepare_material
from mammolab.training.job import Examples, Job


@dataclass(frozen=True)
class Fit:
    """One strategy on one task in one run: its job, and the cohort's rows around it."""

    strategy: str
    task: str
    run: int
    job: Job
    rows: dict[str, pd.DataFrame]
    """By split."""

    @property
    def place(self) -> dict[str, object]:
        return {"strategy": self.strategy, "task": self.task, "run": self.run}

    @property
    def title(self) -> str:
        return f"{self.strategy}, {self.task}, run {self.run}"


@dataclass(frozen=True)
class Plan:
    study: Study
    target: Material
    level: str
    splits: pd.DataFrame
    """run, id, path, patient, patient_group, label, split"""
    patient_counts: pd.DataFrame
    """task, run, split, class, patients, rows"""
    exclusions: pd.DataFrame
    fits: list[Fit]


def plan_study(study: Study, store: Path) -> Plan:
    cohort = read_cohort(study.data[TARGET])
    recipes = {name: study.recipe(name, has_boxes=cohort.has_boxes) for name in study.strategies}
    check_labels(cohort, study.tasks.values())
    given = given_splits(cohort, patient_keys(cohort.cells))
    closed = given == "test" if given is not None and not study.evaluation.test else False
    target = prepare_material(
        TARGET,
        cohort,
        ~pd.Series(closed, cohort.cells.index),
        [recipe.preprocessing for recipe in recipes.values()],
        skip_unreadable=study.exclude.unreadable,
    )
    # Sorted, so that the order of the file changes nothing.
    rows = target.cohort.cells.sort_values("id")
    rows["patient_group"] = link_patients(patient_keys(rows), target.entries)
    exclusions = list(target.exclusions)
    if given is not None:
        leaking = leaks_through_images(given[rows.index], rows["patient_group"])
        exclusions.append(excluded(rows[leaking], "she shares an image with a held-out patient", cohort=TARGET))
        rows = rows[~leaking]
    severity = severity_of(rows, study.tasks.values())
    given = None if given is None else given[rows.index]
    splits = dict(enumerate(draw_splits(rows["patient_group"], severity, given, study.split, study.seed), start=1))
    fits, counts = [], []
    for task_name, task in study.tasks.items():
        classes = classes_of(rows, task)
        reason = f"its {task.column} is not in the task"
        exclusions.append(excluded(rows[classes == NO_CLASS], reason, cohort=TARGET, task=task_name))
        for run, split in splits.items():
            parts = {name: rows[(split == name) & (classes != NO_CLASS)] for name in SPLIT_NAMES}
            counts += [
                {"task": task_name, "run": run, "split": name, "class": label}
                | _size(part[classes[part.index] == number])
                for name, part in parts.items()
                for number, label in enumerate(task.class_names)
            ]
            for strategy, recipe in recipes.items():
                training, validation = (
                    Examples(target.samples(part, recipe.preprocessing), tuple(classes[part.index].tolist()))
                    for part in (parts["train"], parts["validation"])
                )
                job = Job(training, validation, len(task.groups), recipe, derived_seed(study.seed, run), store)
                fits.append(Fit(strategy, task_name, run, job, parts))
    patient_counts = pd.DataFrame(counts)
    _refuse_missing_classes(patient_counts, cohort.name)
    lesions = cohort.has_boxes or any(recipe.preprocessing.region == "lesion" for recipe in recipes.values())
    listed = rows[[name for name in ("id", "path", "source", "patient", "patient_group", "label") if name in rows]]
    table = pd.concat([listed.assign(run=run, split=split).sort_index() for run, split in splits.items()])
    return Plan(
        study=study,
        target=target,
        level="lesion" if lesions else "image",
        splits=table[["run", *listed, "split"]].reset_index(drop=True),
        patient_counts=patient_counts,
        exclusions=exclusion_table(exclusions),
        fits=fits,
    )


def _size(rows: pd.DataFrame) -> dict[str, object]:
    return {"patients": rows["patient_group"].nunique(), "rows": len(rows)}


def _refuse_missing_classes(counts: pd.DataFrame, cohort: str) -> None:
    for _, empty in counts[counts["patients"] == 0].iterrows():
        alike = counts[(counts[["task", "run", "class"]] == empty[["task", "run", "class"]]).all(axis=1)]
        raise TableError(
            f'{cohort}: the {empty["split"]} split of run {empty["run"]} has no "{empty["class"]}" patient for '
            f'task "{empty["task"]}"; the cohort has {alike["patients"].sum()}. Add patients, or change the '
            "split column, or split.test, split.validation or split.runs."
        )
