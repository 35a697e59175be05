"""What a study would do, in words."""

from statistics import mean

from mammolab.evaluation.results import Results
from mammolab.study.budget import operations
from mammolab.study.estimate import estimate, rung_sizes
from mammolab.study.plan import Contest, Plan
from mammolab.study.search import shortened
from mammolab.study.workers import Workers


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
