"""mammolab run"""

from collections.abc import Mapping
from dataclasses import replace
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
    checked = read_study(file := find_study(study), data=data or {}, settings=settings or {})
    # Loaded only now, so that a mistake in the study file is reported at once.
    from mammolab.study.cautions import changed_splits, plan_cautions, small_classes
    from mammolab.study.conduct import conduct
    from mammolab.study.dry_run import describe
    from mammolab.study.outputs import planned_results
    from mammolab.study.ownership import claim_for, with_patients
    from mammolab.study.planner import plan_study
    from mammolab.study.workers import workers_for

    folder = Path(out)
    claim = claim_for(checked, file, folder, overwrite=overwrite)
    if not dry_run:
        claim.check()  # before the wait for the images
    with workers_for(checked, folder) as workers:
        plan = plan_study(checked, folder / "jobs", (file.resolve().parent, Path.cwd()), workers.map_files)
        for warning in (*plan_cautions(plan), *small_classes(plan), *changed_splits(plan, folder)):
            say(warning)
        if dry_run:
            planned = planned_results(plan, folder)
            return replace(planned, answer=describe(plan, planned, workers))
        with with_patients(claim, plan).held():
            return conduct(plan, workers, folder)
