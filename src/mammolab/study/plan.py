"""A study's jobs, and the cohort's rows around them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from mammolab.model.description import Level
from mammolab.settings.search import Search
from mammolab.settings.strategy import Rule, Strategy
from mammolab.settings.study import TARGET, Study
from mammolab.study.material import Material
from mammolab.study.stages import Origin, StageFit
from mammolab.training.job import Job


@dataclass(frozen=True)
class Fit:
    """One member of a strategy's model for one task and run."""

    strategy: str
    task: str
    run: int
    fold: int
    """From 1, or 0 where there are no folds."""
    level: Level
    job: Job
    origin: Origin
    settings: Strategy
    """For a searched strategy, those of a candidate."""
    stages: list[StageFit] = field(repr=False)
    rows: dict[str, pd.DataFrame] = field(repr=False)
    """By split."""
    samples: pd.Series = field(repr=False)
    exclusions: list[pd.DataFrame] = field(repr=False)

    @property
    def place(self) -> dict[str, object]:
        return {"strategy": self.strategy, "task": self.task, "run": self.run}

    @property
    def title(self) -> str:
        return f"{self.strategy}, {self.task}, run {self.run}" + f", fold {self.fold}" * bool(self.fold)

    def named(self, strategy: str) -> "Fit":
        stages = [replace(stage, strategy=strategy) for stage in self.stages]
        exclusions = [listed.replace({"strategy": {self.strategy: strategy}}) for listed in self.exclusions]
        return replace(self, strategy=strategy, stages=stages, exclusions=exclusions)

    @property
    def has_enough_patients(self) -> bool:
        classes = min(len(set(part.classes)) for part in (self.job.training, self.job.validation))
        return classes == self.job.class_count and not self.rows["test"].empty


@dataclass(frozen=True)
class Contest:
    """One search on one task in one run. Runs share none, since each trains on the others' test patients."""

    task: str
    run: int
    search: Search
    rules: dict[str, Rule]
    """Of the strategies that it will give."""
    models: list[list[Fit]] = field(repr=False)
    """Each candidate's members, at full length."""
    choices: list[dict[str, object]] = field(repr=False)

    @cached_property
    def trials(self) -> list[Fit]:
        """Candidates compete on the first fold alone."""
        return [members[0] for members in self.models]

    @property
    def name(self) -> str:
        return " and ".join(self.rules)

    @property
    def stages(self) -> list[Job]:
        return list({stage.job.key: stage.job for fit in self.trials for stage in fit.stages}.values())

    @property
    def epochs_by_rung(self) -> list[int]:
        return self.search.epochs_by_rung(self.trials[0].job.recipe.training.epochs)


@dataclass
class Plan:
    study: Study
    materials: dict[str, Material]
    origins: dict[str, Origin]
    splits: dict[int, dict[int, pd.Series]]
    """By run and fold, for the target's rows."""
    patient_counts: pd.DataFrame
    """task, run, fold, split, class, patients, rows"""
    exclusions: list[pd.DataFrame] = field(default_factory=list)
    fits: list[Fit] = field(default_factory=list)
    """A search's winners join these once they are known."""
    contests: list[Contest] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """Why some strategy has no model for some task and run."""

    @property
    def target(self) -> Material:
        return self.materials[TARGET]

    @property
    def stages(self) -> list[StageFit]:
        return list({(one.title, one.job.key): one for fit in self.fits for one in fit.stages}.values())

    @property
    def parts(self) -> list[StageFit | Fit]:
        return [*self.stages, *self.fits]

    def is_test(self, run: int) -> pd.Series:
        return next(iter(self.splits[run].values())) == "test"

    def add(self, members: list[Fit]) -> None:
        self.exclusions += [listed for fit in members for listed in fit.exclusions if len(listed)]
        for fit in (fit for fit in members if not fit.has_enough_patients):
            self.skipped.append(f"{fit.title}: too few patients are left to train or test it.")
            return
        tasks, strategies = list(self.study.tasks), list(self.study.strategies)
        self.fits += members
        self.fits.sort(key=lambda one: (tasks.index(one.task), strategies.index(one.strategy), one.run))
