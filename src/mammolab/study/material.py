"""A study's cohorts: checked, with their pixels prepared and their patients linked."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from mammolab.cohort.duplicates import link_patients
from mammolab.cohort.exclusions import excluded
from mammolab.cohort.labels import check_labels
from mammolab.cohort.splits import given_splits, leaks_through_images
from mammolab.cohort.table import Cohort, read_cohort
from mammolab.cohort.vocabulary import breast_keys, most_severe_first, patient_keys
from mammolab.evaluation.reader import check_reader
from mammolab.files.parallel import Mapper
from mammolab.model.score_columns import is_prediction_column
from mammolab.settings.errors import TableError
from mammolab.settings.preprocessing import Preprocessing
from mammolab.settings.study import TARGET, Study
from mammolab.settings.task import Task


@dataclass(frozen=True)
class Material:
    name: str
    cohort: Cohort
    """The rows that can be used, sorted so that the order of the file changes nothing. Once linked, they
    have `linked_patient`, and a `split` only if the cohort gave one."""
    pixels: dict[Preprocessing, pd.Series]
    """The cache entry of each row that was opened."""
    exclusions: tuple[pd.DataFrame, ...] = ()

    @property
    def rows(self) -> pd.DataFrame:
        return self.cohort.cells

    @property
    def entries(self) -> pd.Series:
        """Under any one preprocessing, for what depends on the file alone."""
        return next(iter(self.pixels.values()))

    @cached_property
    def breast_labels(self) -> pd.Series:
        """For each row, its breast's most severe label."""
        ranked = most_severe_first(self.rows)
        return ranked["label"].groupby(breast_keys(ranked)).transform("first").where(ranked["side"] != "", "")

    def without(self, rows: pd.Series, reason: str, detail: str | pd.Series = "") -> "Material":
        gone = self.rows[rows]
        pixels = {settings: entries.drop(gone.index, errors="ignore") for settings, entries in self.pixels.items()}
        listed = excluded(gone, reason, cohort=self.name, detail=detail)
        return Material(self.name, self.cohort.only(~rows), pixels, (*self.exclusions, listed))

    def doubtful_masks(self) -> pd.DataFrame:
        doubts = pd.concat([entries.map(lambda entry: entry.doubts) for entries in self.pixels.values()])
        doubts = doubts[doubts != ""].groupby(level=0).first()
        return self.rows.loc[doubts.index, ["id", "path", "patient"]].assign(cohort=self.name, doubts=doubts)


def load_materials(study: Study, map_files: Mapper) -> dict[str, Material]:
    """The target first. Every table is checked before any image is opened."""
    checked = [_checked(study, name) for name in dict.fromkeys([TARGET, *study.data])]
    materials = [_prepared(study, material, map_files) for material in checked]
    groups = link_patients({material.name: (material.rows, material.entries) for material in materials})
    linked = {}
    for material in materials:
        rows = material.rows.assign(linked_patient=groups[material.name])
        material = replace(material, cohort=replace(material.cohort, cells=rows))
        linked[material.name] = _narrowed(study, material)
    return linked


def _narrowed(study: Study, material: Material) -> Material:
    """Only after linking, since an image that is left out may be the one that shows two ids to be one woman."""
    if "split" in material.rows and not study.split.is_leaky:
        leaking = leaks_through_images(material.rows["split"], material.rows["linked_patient"])
        material = material.without(leaking, "she shares an image with a held-out patient")
    rows = material.rows
    if material.name != TARGET and "split" in rows:
        return material.without(rows["split"] == "test", "it is in this cohort's own test split")
    if material.name == TARGET and study.exclude.negatives_of_recalled_patients:
        material.cohort.require("label")
        recalled = rows["label"].isin(["malignant", "recalled-benign"]).groupby(rows["linked_patient"]).transform("any")
        return material.without(recalled & (rows["label"] == "negative"), "a negative image of a woman with a finding")
    return material


def _checked(study: Study, name: str) -> Material:
    cohort = read_cohort(study.data[name])
    stages = [stage for strategy in study.strategies.values() for stage in strategy.pretrain if stage.data == name]
    tasks: list[Task] = [*(study.tasks.values() if name == TARGET else ()), *stages]
    check_labels(cohort, tasks)
    if name == TARGET:
        cohort.require(*study.evaluation.columns)
        for column in filter(is_prediction_column, study.evaluation.columns):
            raise TableError(f'{cohort.name}: predictions have a column "{column}" of their own; rename the cohort\'s.')
        if study.evaluation.reader:
            check_reader(cohort, study.evaluation.reader)
    rows = cohort.cells
    region_is_auto = _preprocessings(study, name, has_boxes=True) != _preprocessings(study, name, has_boxes=False)
    if cohort.has_boxes and region_is_auto:
        cohort.refuse(
            rows["x"].isna(),
            lambda _: (
                "it has no box, though other rows do, and the framing alone could give the label away. Remove "
                'the boxes or these rows; or set preprocessing.region = "lesion" if they are ready-cut crops.'
            ),
        )
    units = rows["path"] if study.split.is_leaky else patient_keys(rows)
    if given_splits(cohort, units) is None:
        rows = rows.drop(columns="split", errors="ignore")
    return Material(name, replace(cohort, cells=rows.sort_values("id")), {})


def _prepared(study: Study, material: Material, on: Mapper) -> Material:
    cohort, name = material.cohort, material.name
    closed = name == TARGET and not study.evaluation.test and "split" in cohort.cells
    opened = cohort.only(cohort.cells["split"] != "test") if closed else cohort
    pixels, problems = {}, pd.Series("", cohort.cells.index)
    for settings in _preprocessings(study, name, has_boxes=cohort.has_boxes):
        pixels[settings], failures = opened.prepared(settings, on)
        problems.update(failures)
    unreadable = problems != ""
    if not study.exclude.unreadable or unreadable.sum() == len(opened.cells):
        cohort.refuse(
            unreadable.sort_index(),
            lambda row: (
                f"{row['path']}: {problems[row.name]}. Mend the row, or leave such rows out with "
                "--set exclude.unreadable=true."
            ),
        )
    return replace(material, pixels=pixels).without(unreadable, "unreadable", problems)


def _preprocessings(study: Study, cohort: str, *, has_boxes: bool) -> Iterable[Preprocessing]:
    return dict.fromkeys(
        study.recipe(own, stage, has_boxes=has_boxes).preprocessing.as_prepared()
        for name in study.strategies
        for own in study.forms(name)
        for stage in (None, *own.pretrain)
        if (stage.data if stage else TARGET) == cohort
    )
