"""What a study would do, in words."""

from statistics import mean

from mammolab.cohort.caveats import caveats
from mammolab.cohort.vocabulary import comparable_ids, patient_keys
from mammolab.evaluation.results import Results
from mammolab.model.likeness import is_a_whole_mammogram
from mammolab.study.budget import operations
from mammolab.study.estimate import estimate, rung_sizes
from mammolab.study.plan import Contest, Plan
from mammolab.study.records import doubtful_masks
from mammolab.study.search import shortened
from mammolab.study.workers import Workers

_FEW_PATIENTS = 10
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
    patients = patient_keys(rows)
    if linked := patients[patients.groupby(rows["linked_patient"]).transform("nunique") > 1].nunique():
        said.append(f"{linked:,} patient ids share an image with another id, and were joined to it as one patient.")
    said += [
        f"{name} starts from an earlier model whose run folder is not at hand, so overlap with the test "
        "patients is unchecked."
        for name, origin in plan.origins.items()
        if origin.is_unchecked
    ]
    return said + plan.shortcuts + plan.skipped


def _takes_mammograms_for_crops(plan: Plan) -> bool:
    crops = [entries for settings, entries in plan.target.pixels.items() if settings.region == "lesion"]
    if plan.target.cohort.has_boxes or not crops:
        return False
    return mean(map(is_a_whole_mammogram, crops[0].iloc[:: len(crops[0]) // _IMAGES_LOOKED_AT + 1])) > 0.5


def small_classes(plan: Plan) -> list[str]:
    fewest = plan.patient_counts.sort_values("patients", kind="stable").drop_duplicates("class")
    return [
        f'Warning: there are only {row["patients"]} "{row["class"]}" patients in the {row["split"]} split of '
        f"run {row['run']}. Figures from under {_FEW_PATIENTS} are unreliable."
        for _, row in fewest[fewest["patients"] < _FEW_PATIENTS].iterrows()
    ]


def describe(plan: Plan, planned: Results, workers: Workers) -> str:
    keys = ["task", "class", "run", *["fold"] * (plan.study.split.folds > 1)]
    patients = plan.patient_counts.pivot_table("patients", keys, "split", "sum", sort=False)
    parts, totals = ["Patients\n" + patients.reset_index().to_string(index=False)], []
    if len(of_all_tasks := planned.exclusions[planned.exclusions["task"] == ""]):
        reasons = of_all_tasks.groupby(["cohort", "reason"], sort=False)["id"].nunique()
        parts.append("Rows left out\n" + reasons.reset_index().to_string(header=False, index=False))
    if plan.fits:
        jobs = planned.jobs.drop_duplicates("job")
        listed = jobs[["strategy", "task", "run", "stage", "training_rows", "validation_rows", "epochs", "state"]]
        parts.append("Jobs (one that is shared stands once)\n" + listed.to_string(index=False))
        totals.append(f"{len(jobs)} jobs, {(jobs['state'] != 'done').sum()} to do.")
    if plan.contests:
        parts.append("\n".join(["Searches", *map(_rungs_in_words, plan.contests)]))
        totals.append(f"Up to {sum(count for one in plan.contests for count, _ in rung_sizes(one)):,} search jobs.")
    return "\n\n".join([*parts, " ".join(totals) + estimate(plan, workers)])


def _rungs_in_words(contest: Contest) -> str:
    sizes, an_epoch = rung_sizes(contest), mean(operations(shortened(fit.job, 1)) for fit in contest.trials)
    rungs = ", then ".join(f"{count:,} for {epochs} epochs" for count, epochs in sizes)
    total = an_epoch * sum(count * epochs for count, epochs in sizes)
    return f"{contest.name}, {contest.task}, run {contest.run}: {rungs}; about {total:.1e} operations with no budget"
