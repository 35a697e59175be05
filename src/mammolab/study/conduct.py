"""Carrying out a plan, from its jobs to its tables, models and report."""

import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mammolab.evaluation.comparisons import comparison_table
from mammolab.evaluation.metrics import metric_table
from mammolab.evaluation.results import Results
from mammolab.evaluation.score_set import score_sets
from mammolab.files.atomic import write_text
from mammolab.files.digest import file_digest
from mammolab.files.outputs import write_table
from mammolab.model.description import DESCRIPTION
from mammolab.model.seen import SEEN
from mammolab.report.findings import Findings
from mammolab.report.page import write_report
from mammolab.settings.errors import TrainingError
from mammolab.settings.study_file import resolved_toml
from mammolab.study.fitted import Fitted, model_folder, predict_test_rows, save, settle
from mammolab.study.pictures import batch_gallery, case_galleries
from mammolab.study.plan import Plan
from mammolab.study.preview import plan_cautions
from mammolab.study.runner import run_wave


def conduct(plan: Plan, out: Path) -> Results:
    study = plan.study
    failures = run_wave({fit.title: fit.job for fit in plan.fits}, study.compute)
    missing = [f"{fit.title}: {failures[fit.job.key]}" for fit in plan.fits if fit.job.key in failures]
    finished = [settle(plan, fit, outcome) for fit in plan.fits if (outcome := fit.job.outcome())]
    if not finished:
        raise TrainingError("\n".join(missing))
    write_text(out / "study.toml", resolved_toml(study))
    _save_models(plan, finished, out)

    tested = study.evaluation.test
    scored = [predict_test_rows(plan, one) if tested else one.validation for one in finished]
    sets = score_sets(_joined(scored))
    rules = {name: study.threshold_rule(name) for name in study.strategies}
    replicates, baseline = study.evaluation.replicates, next(iter(study.strategies))
    metrics = metric_table(sets, replicates=replicates, seed=study.seed, optimistic_rules=rules if tested else None)
    comparisons = comparison_table(sets, baseline, replicates=replicates, seed=study.seed)
    results = Results(
        out,
        validation=_joined([one.validation for one in finished]),
        splits=plan.splits,
        history=_joined([_history(one) for one in finished]),
        exclusions=plan.exclusions,
        jobs=job_table(plan),
        doubtful_masks=plan.target.doubtful_masks(),
    )
    if tested:
        results = replace(results, predictions=_joined(scored), metrics=metrics, comparisons=comparisons)
    else:
        results = replace(results, validation_metrics=metrics, validation_comparisons=comparisons)
    results.write_tables(remove_others=True)

    findings = Findings(
        title=study.name,
        sets=sets,
        metrics=metrics,
        comparisons=comparisons,
        exclusions=plan.exclusions,
        study=study,
        patient_counts=plan.patient_counts,
        history=results.history,
        jobs=results.jobs,
        galleries=[batch_gallery(plan), *case_galleries(plan, finished[0].fit, scored[0])],
        cautions=[*plan_cautions(plan), *(f"Missing, because its training failed: {job}" for job in missing)],
    )
    results = replace(results, answer=write_report(findings, results.report))
    if missing:
        kept = f"The other jobs' results are in {results.report}."
        raise TrainingError("\n".join([f"{len(missing)} of {len(plan.fits)} models are missing.", *missing, kept]))
    return results


def job_table(plan: Plan) -> pd.DataFrame:
    records = []
    for fit in plan.fits:
        job, outcome = fit.job, fit.job.outcome()
        size = {"training_rows": len(job.training.classes), "validation_rows": len(job.validation.classes)}
        state = {"state": "done", "best_epoch": outcome.best_epoch, **outcome.machine} if outcome else {}
        records.append(
            fit.place | {"job": job.key, **size, "epochs": job.recipe.training.epochs, "state": "to do"} | state
        )
    return pd.DataFrame(records)


def _save_models(plan: Plan, finished: list[Fitted], out: Path) -> None:
    seen = plan.splits[plan.splits["split"] != "test"]
    write_table(out / SEEN, seen.reindex(columns=["run", "source", "patient", "path"]).drop_duplicates())
    folders = {model_folder(out, one.fit): one for one in finished}
    # Models of an earlier version of the study would pass for this one's. Their jobs stay on disk.
    for stale in {file.parent for file in (out / "models").rglob(DESCRIPTION)} - set(folders):
        shutil.rmtree(stale, ignore_errors=True)
    for folder, one in folders.items():
        save(plan, one, folder, file_digest(out / SEEN))


def _history(fitted: Fitted) -> pd.DataFrame:
    history = fitted.outcome.history
    place = pd.DataFrame(fitted.fit.place | {"stage": "target"}, history.index)
    return place.join(history).assign(kept=history["epoch"] == fitted.outcome.best_epoch)


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True)
