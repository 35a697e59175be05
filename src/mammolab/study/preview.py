"""What a study would do, in words."""

from collections import Counter

import pandas as pd

from mammolab.cohort.caveats import caveats
from mammolab.cohort.vocabulary import comparable_ids, patient_keys
from mammolab.evaluation.results import Results
from mammolab.study.plan import Plan
from mammolab.study.records import doubtful_masks

_FEW_PATIENTS = 10
_VALIDATION_COST = 1 / 3
"""Of a validation row, beside a training row: it has no backward pass."""


def plan_cautions(plan: Plan) -> list[str]:
    """What is doubtful about the data, in words that name nobody."""
    rows = plan.target.rows
    said = caveats(rows.assign(leaky=plan.study.split.by == "image"))
    for name, material in list(plan.materials.items())[1:]:
        said += [f"In the cohort {name}: {sentence}" for sentence in caveats(material.rows)]
    if "source" in rows and (twice := (rows.groupby(comparable_ids(rows["patient"]))["source"].nunique() > 1).sum()):
        said.append(f"{twice:,} patient ids occur under several sources, and count as different women.")
    if plan.target.cohort.has_boxes and rows["x"].isna().any():
        said.append("Some rows have boxes and others none. A network can tell them apart by the framing alone.")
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
    return said + plan.skipped


def small_classes(plan: Plan) -> list[str]:
    fewest = plan.patient_counts.sort_values("patients", kind="stable").drop_duplicates("class")
    return [
        f'Warning: there are only {row["patients"]} "{row["class"]}" patients in the {row["split"]} split of '
        f"run {row['run']}. Figures from under {_FEW_PATIENTS} are unreliable."
        for _, row in fewest[fewest["patients"] < _FEW_PATIENTS].iterrows()
    ]


def describe(plan: Plan, planned: Results) -> str:
    patients = plan.patient_counts.pivot_table("patients", ["task", "class", "run"], "split", "sum", sort=False)
    jobs = planned.jobs.drop_duplicates("job")
    listed = jobs[["strategy", "task", "run", "stage", "training_rows", "validation_rows", "epochs", "state"]]
    parts = ["Patients\n" + patients.reset_index().to_string(index=False)]
    if len(of_all_tasks := planned.exclusions[planned.exclusions["task"] == ""]):
        reasons = of_all_tasks.groupby(["cohort", "reason"], sort=False)["id"].nunique()
        parts.append("Rows left out\n" + reasons.reset_index().to_string(header=False, index=False))
    parts.append("Jobs (one that is shared stands once)\n" + listed.to_string(index=False))
    waiting = set(jobs.loc[jobs["state"] != "done", "job"])
    return "\n\n".join(
        [*parts, f"{len(jobs)} jobs, {len(waiting)} to do.{_estimate(plan, waiting) if waiting else ''}"]
    )


def _estimate(plan: Plan, waiting: set[str]) -> str:
    from mammolab.training.checks import measure_cost

    jobs = {part.job.key: part.job for part in plan.parts}
    costs, seconds, size = {}, 0.0, {}
    for key, job in jobs.items():
        kind = job.recipe.network, job.recipe.freeze, job.recipe.preprocessing.shape
        if kind not in costs:
            costs[kind] = measure_cost(job, plan.study.compute)
        per_row, size[key] = costs[kind]
        rows = len(job.training.classes) + _VALIDATION_COST * len(job.validation.classes)
        seconds += per_row * rows * job.recipe.training.epochs * (key in waiting)
    sizes: Counter[tuple[str, str]] = Counter()
    for fit in plan.fits:
        sizes[fit.task, fit.strategy] += size[fit.job.key]
    cells = pd.Series(sizes)
    # A model is a copy of its job's weights. With keep = "best", one task's other jobs are there for a while.
    models = (
        2 * cells.sum()
        if plan.study.keep == "all"
        else 2 * cells.groupby(level=0).max().sum() + cells.groupby(level=0).sum().max()
    )
    disk = models + sum(size[key] for key in {stage.job.key for stage in plan.stages})
    time = f"{seconds / 3600:.1f} hours" if seconds > 5400 else f"{max(seconds / 60, 1):.0f} min"
    return f" Estimated on this machine: {time} if no job stops early, and up to {disk / 1e9:.2f} GB of disk."
