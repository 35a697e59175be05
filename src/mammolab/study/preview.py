"""What a study would do, in words."""

import pandas as pd

from mammolab.cohort.caveats import caveats
from mammolab.cohort.vocabulary import patient_keys
from mammolab.study.plan import Plan

_FEW_PATIENTS = 10


def plan_cautions(plan: Plan) -> list[str]:
    """What is doubtful about the data, in words that name nobody."""
    said = caveats(plan.target.cohort.cells)
    if doubtful := len(plan.target.doubtful_masks()):
        said.append(
            f"{doubtful:,} images have an implausible breast mask, and were used as they are. "
            "They are listed in doubtful_masks.csv, and mammolab prepare shows them."
        )
    patients = patient_keys(plan.splits)
    if linked := patients[patients.groupby(plan.splits["patient_group"]).transform("nunique") > 1].nunique():
        said.append(f"{linked:,} patient ids share an image with another id, and were joined to it as one patient.")
    return said


def small_classes(plan: Plan) -> list[str]:
    fewest = plan.patient_counts.sort_values("patients", kind="stable").drop_duplicates("task")
    return [
        f'Warning: task "{row["task"]}" has only {row["patients"]} "{row["class"]}" patients in the '
        f"{row['split']} split of run {row['run']}. Figures from under {_FEW_PATIENTS} are unreliable."
        for _, row in fewest[fewest["patients"] < _FEW_PATIENTS].iterrows()
    ]


def describe(plan: Plan, jobs: pd.DataFrame) -> str:
    patients = plan.patient_counts.pivot_table("patients", ["task", "class", "run"], "split", "sum", sort=False)
    listed = jobs[["strategy", "task", "run", "training_rows", "validation_rows", "epochs", "state"]]
    distinct = jobs.drop_duplicates("job")
    parts = [
        "Patients\n" + patients.reset_index().to_string(index=False),
        "Jobs\n" + listed.to_string(index=False),
        f"{len(distinct)} jobs, {(distinct['state'] != 'done').sum()} to do.",
    ]
    if len(plan.exclusions):
        reasons = plan.exclusions.groupby("reason", sort=False)["id"].nunique()
        parts.insert(1, "Rows left out\n" + reasons.to_string(header=False))
    return "\n\n".join(parts)
