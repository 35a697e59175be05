"""What is doubtful about a study's data."""

from contextlib import suppress
from pathlib import Path
from statistics import mean

from mammolab.cohort.caveats import caveats
from mammolab.cohort.duplicates import is_linked
from mammolab.cohort.labels import NO_CLASS, classes_of
from mammolab.cohort.vocabulary import comparable_ids, patient_keys
from mammolab.evaluation.shortcuts import shortcut_cautions
from mammolab.files.tables import read_table
from mammolab.model.training_range import is_a_whole_mammogram
from mammolab.settings.errors import TableError
from mammolab.stats.scored import FEW_PATIENTS
from mammolab.study.plan import Plan
from mammolab.study.records import doubtful_masks

_IMAGES_LOOKED_AT = 30


def plan_cautions(plan: Plan) -> list[str]:
    """What is doubtful about the data, in words that name nobody."""
    rows = plan.target.rows
    said = caveats(rows.assign(leaky=plan.study.split.is_leaky))
    for name, material in list(plan.materials.items())[1:]:
        said += [f"In the cohort {name}: {sentence}" for sentence in caveats(material.rows)]
    if "source" in rows and (twice := (rows.groupby(comparable_ids(rows["patient"]))["source"].nunique() > 1).sum()):
        said.append(f"{twice:,} patient ids occur under several sources, and count as different women.")
    if plan.target.cohort.has_boxes and rows["x"].isna().any():
        said.append("Some rows have boxes and others none. A network can tell them apart by the framing alone.")
    if plan.study.split.folds > 1 and "split" in rows and (rows["split"] == "validation").any():
        said.append(
            "With split.folds, the cohort's validation patients were dealt into folds with its training patients."
        )
    if _takes_mammograms_for_crops(plan):
        said.append(
            "The rows have no boxes, so they were taken for ready-cut crops, but most look like whole mammograms. "
            'Those are not masked and lose nearly all their detail: give boxes, or use the preset "whole-image".'
        )
    if doubtful := len(doubtful_masks(plan)):
        said.append(
            f"Images with an implausible breast mask, used as they are: {doubtful:,}. "
            "They are listed in doubtful_masks.csv, and mammolab prepare shows them."
        )
    if linked := patient_keys(rows)[is_linked(rows, rows["linked_patient"])].nunique():
        said.append(f"{linked:,} patient ids share an image with another id, and were joined to it as one patient.")
    said += [
        f"{name} starts from an earlier model whose run folder is not at hand, so overlap with the test "
        "patients is unchecked."
        for name, origin in plan.origins.items()
        if origin.is_unchecked
    ]
    truths = {name: classes_of(rows, task) for name, task in plan.study.tasks.items()}
    said += shortcut_cautions(rows, {name: truth[truth != NO_CLASS] for name, truth in truths.items()})
    return said + plan.skipped


def _takes_mammograms_for_crops(plan: Plan) -> bool:
    crops = [entries for settings, entries in plan.target.pixels.items() if settings.region == "lesion"]
    if plan.target.cohort.has_boxes or not crops:
        return False
    return mean(map(is_a_whole_mammogram, crops[0].iloc[:: len(crops[0]) // _IMAGES_LOOKED_AT + 1])) > 0.5


def small_classes(plan: Plan) -> list[str]:
    fewest = plan.patient_counts.sort_values("patients", kind="stable").drop_duplicates("class")
    return [
        f'Warning: there are only {row["patients"]} "{row["class"]}" patients in the {row["split"]} split of '
        f"run {row['run']}. Figures from under {FEW_PATIENTS} are unreliable."
        for _, row in fewest[fewest["patients"] < FEW_PATIENTS].iterrows()
    ]


def changed_splits(plan: Plan, out: Path) -> list[str]:
    """A drawn split follows from the patients, their labels and the seed, so an edit to any of them can move some."""
    with suppress(TableError, KeyError):
        earlier = read_table(out / "splits.csv", expected=["run", "id", "split"]).cells
        tested, rows = earlier.loc[(earlier["run"] == "1") & (earlier["split"] == "test"), "id"], plan.target.rows
        if moved := rows.loc[rows["id"].isin(tested) & ~plan.is_test(1), "linked_patient"].nunique():
            return [
                f"Warning: the split has changed, and {moved:,} who were test patients no longer are. To keep a split "
                "through edits, copy the split column of splits.csv into the cohort."
            ]
    return []
