"""mammolab run"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from mammolab.progress import say
from mammolab.settings.study_file import read_study
from mammolab.study.presets import find_study

if TYPE_CHECKING:
    from mammolab.evaluation.results import Results


def run(
    study: str | Path,
    *,
    out: str | Path,
    data: Mapping[str, str | Path] | None = None,
    settings: Mapping[str, object] | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
) -> "Results":
    """Run a study file or a preset, going on from whatever `out` already holds.

    `data` names cohorts, as `{"target": "cohort.csv"}`, and `settings` changes keys, as
    `{"training.epochs": 5}`. A dry run checks everything and lists the jobs, but trains nothing and
    leaves `out` alone.
    """
    checked = read_study(find_study(study), data=data or {}, settings=settings or {})
    # Loaded only now, so that a mistake in the study file is reported at once.
    from mammolab.evaluation.results import Results
    from mammolab.files.outputs import claim_folder
    from mammolab.study.conduct import conduct, job_table
    from mammolab.study.plan import plan_study
    from mammolab.study.preview import describe, plan_cautions, small_classes

    folder = Path(out)
    plan = plan_study(checked, folder / "jobs")
    for warning in (*plan_cautions(plan), *small_classes(plan)):
        say(warning)
    if dry_run:
        jobs = job_table(plan)
        return Results(folder, describe(plan, jobs), splits=plan.splits, exclusions=plan.exclusions, jobs=jobs)
    claim_folder(folder, f'the study "{checked.name}"', overwrite=overwrite)
    return conduct(plan, folder)
