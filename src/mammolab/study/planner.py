"""From a study to its plan. Everything that can be refused is refused here, before any training."""

from functools import cache
from itertools import product
from pathlib import Path

import pandas as pd

from mammolab.cohort.exclusions import excluded
from mammolab.cohort.labels import NO_CLASS, classes_of, severity_of
from mammolab.cohort.splits import SPLIT_NAMES, draw_folds, draw_splits
from mammolab.cohort.views import UNPAIRED
from mammolab.files.digest import derived_seed
from mammolab.files.parallel import Mapper, in_processes
from mammolab.model.description import level_of
from mammolab.settings.errors import MammolabError, StudyError, TableError
from mammolab.settings.lesion_cnn import LesionCnn
from mammolab.settings.preprocessing import Preprocessing
from mammolab.settings.strategy import Strategy
from mammolab.settings.study import TARGET, Study
from mammolab.study.budget import refuse_small_budget
from mammolab.study.inputs import Inputs, inputs_of
from mammolab.study.material import load_materials
from mammolab.study.patient_counts import count_patients, refuse_small_classes
from mammolab.study.plan import Contest, Fit, Plan
from mammolab.study.stages import Origins, StageFit, plan_stages
from mammolab.training.job import Examples, Job


def plan_study(study: Study, store: Path, folders: tuple[Path, ...] = (), map_files: Mapper = in_processes) -> Plan:
    """A user's own networks are looked for in `folders`."""
    find = Origins(study, folders)
    origins = {name: find.of(study.forms(name)[0]) for name in study.strategies}
    for name, origin in origins.items():
        if any(
            other is not origin and (other.is_a_model or origin.is_a_model) for other in map(find.of, study.forms(name))
        ):
            raise StudyError(f"strategies.{name}: a search among networks cannot start one from a mammolab model.")
        if origin.weights and origin.weights.weights.is_relative_to(store.resolve().with_name("models")):
            raise StudyError(f"strategies.{name}.weights: this run would replace that model. Choose another --out.")
    materials = load_materials(study, map_files)
    rows = materials[TARGET].rows
    severity = severity_of(rows, study.tasks.values())
    units = rows["path" if study.split.is_leaky else "linked_patient"]
    splits = {}
    for run, split in enumerate(draw_splits(units, severity, rows.get("split"), study.split, study.seed), start=1):
        folds = (
            draw_folds(units, severity, split, study.split.folds, (study.seed, run)) if study.split.folds > 1 else []
        )
        splits[run] = dict(enumerate(folds, start=1)) or {0: split}
    plan = Plan(study, materials, origins, splits, count_patients(study, rows, splits))
    refuse_small_classes(plan.patient_counts, plan.target.cohort.name)
    plan.exclusions += [listed for material in materials.values() for listed in material.exclusions]
    for name, task in study.tasks.items():
        ignored = rows[classes_of(rows, task) == NO_CLASS]
        plan.exclusions.append(excluded(ignored, f"its {task.column} is not in the task", cohort=TARGET, task=name))
    _Planner(plan, find, severity, store.absolute()).add_strategies()
    if not (plan.fits or plan.contests):
        raise TableError("\n".join(plan.skipped))
    _check_networks(plan)
    for contest in plan.contests:
        refuse_small_budget(contest)
    return plan


class _Planner:
    """It remembers what hundreds of fits share."""

    def __init__(self, plan: Plan, origins: Origins, severity: pd.Series, store: Path) -> None:
        self._plan, self._origins, self._severity, self._store = plan, origins, severity, store
        self._study, self._target = plan.study, plan.target
        self._inputs, self._seen_test_rows = cache(self._make_inputs), cache(self._find_seen_test_rows)
        self._rows, self._stages = cache(self._select_rows), dict[tuple[str, str, int, int], list[StageFit]]()
        self._exclusions, self._seen = cache(self._list_exclusions), cache(self._find_seen)
        crops = any(
            self._study.recipe(self._study.forms(name)[0]).preprocessing.region == "lesion" for name in plan.origins
        )
        self._of_lesions = crops or self._target.cohort.has_boxes

    def add_strategies(self) -> None:
        study, places = self._study, list(product(self._plan.splits, self._study.tasks))
        for (name, own), (run, task) in product(study.strategies.items(), places):
            if not own.select:
                self._plan.add(self._members(name, own, run, task))
        for rules, (run, task) in product(study.searches, places):
            name = next(iter(rules))
            candidates = study.candidates[name]
            models = [self._members(name, one.strategy, run, task) for one in candidates]
            if all(fit.has_enough_patients for fit in models[0]):
                choices = [one.choices for one in candidates]
                self._plan.contests.append(Contest(task, run, study.search_of(name), rules, models, choices))
            else:
                self._plan.add(models[0])

    def _members(self, name: str, own: Strategy, run: int, task: str) -> list[Fit]:
        return [self._fit(name, own, run, fold, task) for fold in self._plan.splits[run]]

    def _fit(self, name: str, own: Strategy, run: int, fold: int, task: str) -> Fit:
        study, origin = self._study, self._origins.of(own)
        recipe = study.recipe(own, has_boxes=self._target.cohort.has_boxes)
        prepared = recipe.preprocessing.as_prepared()
        stages = self._stages_of(name, own, run, fold) if own.pretrain else []
        rows, training, validation = self._rows(name, prepared, run, fold, task)
        seed, start = (
            derived_seed(study.seed, own.seed, run, *[fold] * bool(fold)),
            stages[-1].job if stages else origin.weights,
        )
        job = Job(
            training, validation, len(study.tasks[task].groups), recipe, seed, self._store, start, origin.function
        )
        level = level_of(prepared, of_lesions=self._of_lesions)
        exclusions = [*self._exclusions(name, prepared, run), *(listed for one in stages for listed in one.exclusions)]
        samples = self._inputs(prepared).samples
        return Fit(name, task, run, fold, level, job, origin, own, stages, rows, samples, exclusions)

    def _make_inputs(self, prepared: Preprocessing) -> Inputs:
        return inputs_of(self._target, prepared, self._severity, {task.column for task in self._study.tasks.values()})

    def _find_seen(self, name: str) -> pd.Series | bool:
        seen = self._plan.origins[name].seen
        return seen.includes(self._target.rows, self._target.entries) if seen else False

    def _find_seen_test_rows(self, name: str, run: int) -> pd.Series:
        """Those of patients whom the strategy's starting model has seen."""
        is_test = self._plan.is_test(run)
        spent = is_test & self._seen(name)
        if spent.equals(is_test):
            raise StudyError(f"strategies.{name}.weights: that model has seen every test patient of run {run}.")
        return spent

    def _select_rows(
        self, name: str, prepared: Preprocessing, run: int, fold: int, task: str
    ) -> tuple[dict[str, pd.DataFrame], Examples, Examples]:
        inputs, settings = self._inputs(prepared), self._study.tasks[task]
        rows, split = inputs.in_task(settings), self._plan.splits[run][fold].mask(self._seen_test_rows(name, run))
        parts = {part: rows[(split == part)[rows.index]] for part in SPLIT_NAMES}
        return parts, inputs.examples(parts["train"], settings), inputs.examples(parts["validation"], settings)

    def _stages_of(self, name: str, own: Strategy, run: int, fold: int) -> list[StageFit]:
        if (key := (name, own.model_dump_json(), run, fold)) not in self._stages:
            held_out = set(self._target.rows.loc[self._plan.splits[run][fold] != "train", "linked_patient"])
            origin, materials = self._origins.of(own), self._plan.materials
            self._stages[key] = plan_stages(self._study, name, own, run, fold, origin, materials, held_out, self._store)
        return self._stages[key]

    def _list_exclusions(self, name: str, prepared: Preprocessing, run: int) -> list[pd.DataFrame]:
        reason = "the model that this strategy starts from has seen her"
        return [
            excluded(self._inputs(prepared).unpaired, UNPAIRED, cohort=TARGET, strategy=name),
            excluded(self._target.rows[self._seen_test_rows(name, run)], reason, cohort=TARGET, strategy=name, run=run),
        ]


def _kind_of(fit: Fit, contest: Contest) -> tuple | None:
    network, freeze = fit.settings.network, fit.settings.freeze
    if not isinstance(network, LesionCnn) or "network" in contest.search.choices:
        return None
    return (freeze, len(network.kernels), len(network.dense)) if freeze else (freeze,)


def _check_networks(plan: Plan) -> None:
    """Once for each network and start that is still to be trained."""
    fits, tried = list(plan.fits), set()
    for contest in plan.contests:
        # One of each depth and set of frozen layers stands for all the lesion CNNs that were drawn.
        fits += {_kind_of(fit, contest) or trial: fit for trial, fit in enumerate(contest.trials)}.values()
    for fit in (fit for fit in fits if not fit.job.outcome()):
        for job in fit.job.chain():
            recipe, start = job.recipe, job.start
            origin = (start.recipe.preprocessing, start.recipe.head) if isinstance(start, Job) else start
            if (kind := (recipe.network, recipe.freeze, recipe.head, recipe.preprocessing, origin)) not in tried:
                from mammolab.training.checks import check_job

                tried.add(kind)
                try:
                    check_job(job)
                except MammolabError as error:
                    raise type(error)(f"strategies.{fit.strategy}: {error}") from None
