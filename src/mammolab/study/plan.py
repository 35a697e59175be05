"""From a study to its jobs. Everything that can be refused is refused here, before any training."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from mammolab.cohort.exclusions import excluded
from mammolab.cohort.labels import NO_CLASS, classes_of, severity_of
from mammolab.cohort.splits import SPLIT_NAMES, draw_splits
from mammolab.cohort.views import UNPAIRED
from mammolab.files.digest import derived_seed
from mammolab.settings.errors import MammolabError, StudyError, TableError
from mammolab.settings.study import TARGET, Study
from mammolab.study.inputs import Inputs, inputs_of
from mammolab.study.material import Material, load_materials
from mammolab.study.stages import Origin, StageFit, origin_of, plan_stages
from mammolab.training.job import GivenWeights, Job


@dataclass(frozen=True)
class Fit:
    """One strategy on one task in one run: its job, and the cohort's rows around it."""

    strategy: str
    task: str
    run: int
    level: str
    job: Job
    rows: dict[str, pd.DataFrame] = field(repr=False)
    """By split."""
    samples: pd.Series = field(repr=False)

    @property
    def place(self) -> dict[str, object]:
        return {"strategy": self.strategy, "task": self.task, "run": self.run}

    @property
    def title(self) -> str:
        return f"{self.strategy}, {self.task}, run {self.run}"


@dataclass
class Plan:
    study: Study
    materials: dict[str, Material]
    origins: dict[str, Origin]
    splits: dict[int, pd.Series]
    """By run, for the target's rows."""
    patient_counts: pd.DataFrame
    """task, run, split, class, patients, rows"""
    exclusions: list[pd.DataFrame] = field(default_factory=list)
    stages: list[StageFit] = field(default_factory=list)
    fits: list[Fit] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """Why some strategy has no model for some task and run."""

    @property
    def target(self) -> Material:
        return self.materials[TARGET]

    @property
    def parts(self) -> list[StageFit | Fit]:
        return [*self.stages, *self.fits]


def plan_study(study: Study, store: Path, folders: tuple[Path, ...] = ()) -> Plan:
    """A user's own networks are looked for in `folders`."""
    given: dict[Path, GivenWeights] = {}
    origins = {name: origin_of(study, name, list(folders), given) for name in study.strategies}
    for name, origin in origins.items():
        if origin.weights and origin.weights.weights.is_relative_to(store.resolve().with_name("models")):
            raise StudyError(f"strategies.{name}.weights: this run would replace that model. Choose another --out.")
    materials = load_materials(study)
    target, rows = materials[TARGET], materials[TARGET].rows
    severity = severity_of(rows, study.tasks.values())
    units = rows["linked_patient" if study.split.by == "patient" else "path"]
    splits = dict(enumerate(draw_splits(units, severity, rows.get("split"), study.split, study.seed), start=1))
    plan = Plan(study, materials, origins, splits, _count_patients(study, rows, splits))
    _refuse_small_classes(plan)
    plan.exclusions += [listed for material in materials.values() for listed in material.exclusions]
    for name, task in study.tasks.items():
        ignored = rows[classes_of(rows, task) == NO_CLASS]
        plan.exclusions.append(excluded(ignored, f"its {task.column} is not in the task", cohort=TARGET, task=name))
    for strategy in study.strategies:
        preprocessing = study.recipe(strategy, has_boxes=target.cohort.has_boxes).preprocessing
        inputs = inputs_of(target, preprocessing, severity, {task.column for task in study.tasks.values()})
        plan.exclusions.append(excluded(inputs.unpaired, UNPAIRED, cohort=TARGET, strategy=strategy))
        _plan_strategy(plan, strategy, inputs, store)
    plan.fits.sort(key=lambda fit: list(study.tasks).index(fit.task))
    _check_networks(plan)
    return plan


def _plan_strategy(plan: Plan, strategy: str, inputs: Inputs, store: Path) -> None:
    study, origin, target = plan.study, plan.origins[strategy], plan.target
    recipe = study.recipe(strategy, has_boxes=target.cohort.has_boxes)
    level = "breast" if recipe.preprocessing.views != "single" else _row_level(study, target)
    seen = origin.seen.includes(target.rows, target.entries) if origin.seen else pd.Series(False, target.rows.index)
    for run, split in plan.splits.items():
        held_out = set(target.rows.loc[split != "train", "linked_patient"])
        stages = plan_stages(study, strategy, run, origin, plan.materials, held_out, store)
        plan.stages += stages
        plan.exclusions += [listed for stage in stages for listed in stage.exclusions]
        spent = seen & (split == "test")
        if spent.equals(split == "test"):
            raise StudyError(f"strategies.{strategy}.weights: that model has seen every test patient of run {run}.")
        reason = "the model that this strategy starts from has seen her"
        plan.exclusions.append(excluded(target.rows[spent], reason, cohort=TARGET, strategy=strategy, run=run))
        start = stages[-1].job if stages else origin.weights
        seed = derived_seed(study.seed, study.strategies[strategy].seed, run)
        for name, task in study.tasks.items():
            rows = inputs.in_task(task)
            parts = {part: rows[((split == part) & ~spent)[rows.index]] for part in SPLIT_NAMES}
            training, validation = (inputs.examples(parts[part], task) for part in ("train", "validation"))
            if min(len(set(part.classes)) for part in (training, validation)) < len(task.groups) or parts["test"].empty:
                plan.skipped.append(f"{strategy}, {name}, run {run}: too few patients are left to train or test it.")
                continue
            job = Job(training, validation, len(task.groups), recipe, seed, store, start, origin.function)
            plan.fits.append(Fit(strategy, name, run, level, job, parts, inputs.samples))


def _row_level(study: Study, target: Material) -> str:
    crops = any(study.recipe(name).preprocessing.region == "lesion" for name in study.strategies)
    return "lesion" if crops or target.cohort.has_boxes else "image"


def _count_patients(study: Study, rows: pd.DataFrame, splits: dict[int, pd.Series]) -> pd.DataFrame:
    counts = []
    for name, task in study.tasks.items():
        classes = classes_of(rows, task)
        for run, split in splits.items():
            for part in SPLIT_NAMES:
                for number, label in enumerate(task.class_names):
                    patients = rows.loc[(split == part) & (classes == number), "linked_patient"]
                    counts.append((name, run, part, label, patients.nunique(), len(patients)))
    return pd.DataFrame(counts, columns=["task", "run", "split", "class", "patients", "rows"])


def _refuse_small_classes(plan: Plan) -> None:
    counts, file, runs = plan.patient_counts, plan.target.cohort.name, plan.study.split.runs
    counts = counts.assign(total=counts.groupby(["task", "run", "class"])["patients"].transform("sum"))
    for _, empty in counts[counts["patients"] == 0].iterrows():
        if 0 < empty["total"] < runs:
            raise TableError(
                f'{file}: class "{empty["class"]}" of task "{empty["task"]}" has {empty["total"]} patients, fewer '
                f"than the {runs} runs. Lower split.runs, or add patients."
            )
        raise TableError(
            f'{file}: the {empty["split"]} split of run {empty["run"]} has no "{empty["class"]}" patient for task '
            f'"{empty["task"]}"; the cohort has {empty["total"]}. Add patients, or change the split column, '
            "or split.test, split.validation or split.runs."
        )


def _check_networks(plan: Plan) -> None:
    """Once for each network and start that is still to be trained."""
    if not plan.fits:
        raise TableError("\n".join(plan.skipped))
    tried = set()
    for fit in (fit for fit in plan.fits if not fit.job.outcome()):
        for job in fit.job.chain():
            origin = job.start.recipe.preprocessing if isinstance(job.start, Job) else job.start
            if (kind := (job.recipe.network, job.recipe.freeze, job.recipe.preprocessing, origin)) not in tried:
                from mammolab.training.checks import check_job

                tried.add(kind)
                try:
                    check_job(job, plan.study.compute)
                except MammolabError as error:
                    raise type(error)(f"strategies.{fit.strategy}: {error}") from None
