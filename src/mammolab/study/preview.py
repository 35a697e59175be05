"""What a study would do, in words."""

import pandas as pd

from mammolab.study.plan import Plan

_FEW_PATIENTS = 10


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
