"""mammolab run"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from mammolab.progress import say
from mammolab.settings.study import TARGET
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
    checked = read_study(file := find_study(study), data=data or {}, settings=settings or {})
    # Loaded only now, so that a mistake in the study file is reported at once.
    from mammolab.files.claims import Claim
    from mammolab.study.conduct import conduct
    from mammolab.study.outputs import planned_results
    from mammolab.study.planner import plan_study
    from mammolab.study.preview import describe, plan_cautions, small_classes
    from mammolab.study.workers import workers_for

    folder = Path(out)
    claim = Claim(
        folder, f'the study "{checked.name}"', {"study file": file, "cohort": checked.data[TARGET]}, overwrite
    )
    if not dry_run:
        claim.check()  # before the wait for the images
    with workers_for(checked, folder) as workers:
        plan = plan_study(checked, folder / "jobs", (file.resolve().parent, Path.cwd()), workers.prepare_on)
        for warning in (*plan_cautions(plan), *small_classes(plan)):
            say(warning)
        if dry_run:
            planned = planned_results(plan, folder)
            return replace(planned, answer=describe(plan, planned, workers))
        with claim.held():
            return conduct(plan, workers, folder)
