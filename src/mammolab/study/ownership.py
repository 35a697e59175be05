"""What makes a study the same as the one that a folder holds, however it has been edited."""

from dataclasses import replace
from pathlib import Path

from mammolab.cohort.vocabulary import comparable_ids
from mammolab.files.claims import Claim, file_marks, member_marks
from mammolab.settings.study import TARGET, Study
from mammolab.study.plan import Plan


def claim_for(study: Study, file: Path, out: Path, *, overwrite: bool) -> Claim:
    sources = {
        "cohort": file_marks(study.data[TARGET]),
        "tasks_and_strategies": member_marks([*study.tasks, *study.strategies]),
    }
    if file.resolve() != out.resolve() / "study.toml":  # the run's own copy stands for the original
        sources["study_file"] = file_marks(file)
    return Claim(out, "run", sources, overwrite, study.name)


def with_patients(claim: Claim, plan: Plan) -> Claim:
    patients = member_marks(comparable_ids(plan.target.rows["patient"]))
    return replace(claim, sources={**claim.sources, "patients": patients})
