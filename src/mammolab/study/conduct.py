"""Carrying out a plan, from its jobs to its tables, models and report."""

import shutil
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import pandas as pd

from mammolab.evaluation.comparisons import comparison_table
from mammolab.evaluation.metrics import metric_table
from mammolab.evaluation.results import Results
from mammolab.evaluation.score_set import score_sets, shared_level
from mammolab.files.atomic import write_text
from mammolab.model.description import DESCRIPTION
from mammolab.model.seen import write_seen
from mammolab.progress import say
from mammolab.report.findings import Findings
from mammolab.report.page import write_report
from mammolab.settings.errors import TrainingError
from mammolab.settings.study_file import resolved_toml
from mammolab.stats.delong import mean_auc
from mammolab.study import records
from mammolab.study.fitted import (
    Fitted,
    model_folder,
    predictions_of,
    save,
    score_test_rows,
    settle,
    stored_test_scores,
)
from mammolab.study.pictures import batch_gallery, case_galleries
from mammolab.study.plan import Plan
from mammolab.study.preview import plan_cautions
from mammolab.study.runner import Runner
from mammolab.study.search import Halving, remove_losers_stages, run_searches
from mammolab.study.trials import trial_score_table, trial_table
from mammolab.study.workers import Workers


def conduct(plan: Plan, workers: Workers, out: Path) -> Results:
    study, runner = plan.study, Runner(workers)
    runner.titles |= {part.job.key: part.title for part in reversed(plan.parts)}
    searches = [Halving(contest) for contest in plan.contests]
    scored: list[tuple[Fitted, pd.DataFrame]] = []
    kept: list[Fitted] = []
    # Task by task, so that the weights that are not kept never pile up.
    for task in study.tasks:
        run_searches(plan, [search for search in searches if search.contest.task == task], runner)
        finished = _fit_task(plan, task, runner)
        scored += [(one, predictions_of(plan, one) if study.evaluation.test else one.validation) for one in finished]
        kept += _keep(plan, finished, kept, runner)
    missing = [f"{fit.title}: {runner.failures[fit.job.key]}" for fit in plan.fits if fit.job.key in runner.failures]
    missing += [reason for search in searches for reason in search.missing()]
    remove_losers_stages(plan, runner)
    if not scored:
        Results(out, trials=trial_table(searches)).write_tables(remove_others=False)
        raise TrainingError("\n".join(missing))
    write_text(out / "study.toml", resolved_toml(study))
    _save_models(plan, kept, out)
    results = _report(plan, scored, searches, missing, out)
    if missing:
        count = f"{len(missing)} of {len(missing) + len(scored)} models are missing."
        raise TrainingError("\n".join([count, *missing, f"The other jobs' results are in {results.report}."]))
    return results


def _fit_task(plan: Plan, task: str, runner: Runner) -> list[Fitted]:
    fits, tested = [fit for fit in plan.fits if fit.task == task], plan.study.evaluation.test
    unfinished = [fit.job for fit in fits if not fit.job.outcome() or (tested and stored_test_scores(fit) is None)]
    runner.run_wave(unfinished, f"Training for {task}")
    outcomes = [(fit, fit.job.outcome()) for fit in fits if fit.job.key not in runner.failures]
    finished = [settle(plan, fit, outcome) for fit, outcome in outcomes if outcome]
    if tested:
        score_test_rows([one.fit for one in finished], runner)
    return finished


def _keep(plan: Plan, finished: list[Fitted], kept_before: list[Fitted], runner: Runner) -> list[Fitted]:
    """The models of one task that stay on disk."""
    kept = finished
    if plan.study.keep == "best" and finished:
        best = _best_on_validation(finished)
        kept = [one for one in finished if one.fit.strategy == best]
        needed = {one.fit.job.key for one in (*kept, *kept_before)}
        for one in (one for one in finished if one.fit.job.key not in needed):
            runner.remove_weights(one.fit.job)
    runner.run_wave([one.fit.job for one in kept], "Training the kept models again")
    # Training again, on another machine, can give other weights than those that were scored.
    changed = [
        one for one in kept if (now := one.fit.job.outcome()) and now.weights_digest != one.outcome.weights_digest
    ]
    if changed:
        raise TrainingError(f"{changed[0].fit.title} had to be trained again, and differs. Run the same command again.")
    return [one for one in kept if one.fit.job.key not in runner.failures]


def _best_on_validation(finished: list[Fitted]) -> str:
    """By the mean AUC over the runs, at the finest level that all strategies have."""
    sets = score_sets(_joined([one.validation for one in finished]))
    level = shared_level(sets)
    return max((one for one in sets if one.level == level), key=lambda one: mean_auc(one.scored())).strategy


def _save_models(plan: Plan, kept: list[Fitted], out: Path) -> None:
    seen_digest = write_seen(out, records.seen_by_run(plan))
    folders = {model_folder(out, one.fit): one for one in kept}
    # Models of an earlier version of the study would pass for this one's. Their jobs stay on disk.
    for stale in {file.parent for file in (out / "models").rglob(DESCRIPTION)} - set(folders):
        shutil.rmtree(stale, ignore_errors=True)
    for folder, one in folders.items():
        save(plan, one, folder, seen_digest)
    for empty in (folder for folder in (out / "models").glob("*/") if not any(folder.iterdir())):
        empty.rmdir()


def _report(
    plan: Plan, scored: list[tuple[Fitted, pd.DataFrame]], searches: list[Halving], missing: list[str], out: Path
) -> Results:
    say("Writing the statistics and the report.")
    study, predictions = plan.study, _joined([table for _, table in scored])
    sets, tested = score_sets(predictions), study.evaluation.test
    rules = {name: study.threshold_rule(name) for name in study.strategies} if tested else None
    replicates, baseline = study.evaluation.replicates, next(iter(study.strategies))
    metrics = metric_table(sets, replicates=replicates, seed=study.seed, optimistic_rules=rules)
    comparisons = comparison_table(sets, baseline, replicates=replicates, seed=study.seed)
    results = replace(
        planned_results(plan, out),
        validation=_joined([one.validation for one, _ in scored]),
        history=records.history_table(plan),
        trials=trial_table(searches),
        trial_scores=trial_score_table(searches),
    )
    if tested:
        results = replace(results, predictions=predictions, metrics=metrics, comparisons=comparisons)
    else:
        results = replace(results, validation_metrics=metrics, validation_comparisons=comparisons)
    if study.split.is_leaky:
        results = results.stamped_leaky()
    results.write_tables(remove_others=True)
    by_strategy = sorted(plan.fits, key=lambda fit: list(study.strategies).index(fit.strategy))
    findings = Findings(
        title=study.name,
        sets=sets,
        metrics=metrics,
        comparisons=comparisons,
        exclusions=results.exclusions,
        cautions=[*plan_cautions(plan), *(f"Missing, because its training failed: {job}" for job in missing)],
        leaky=study.split.is_leaky,
        study=study,
        settings={name: next(of_name).settings for name, of_name in groupby(by_strategy, lambda fit: fit.strategy)},
        trials=results.trials,
        trial_scores=results.trial_scores,
        label_counts=records.label_counts(plan),
        patient_counts=plan.patient_counts,
        history=results.history,
        jobs=results.jobs,
        galleries=[batch_gallery(plan), *case_galleries(plan, scored[0][0].fit, scored[0][1])],
    )
    return replace(results, answer=write_report(findings, results.report))


def planned_results(plan: Plan, out: Path) -> Results:
    """The tables that need no training."""
    return Results(
        out,
        splits=records.split_table(plan),
        stage_splits=records.stage_split_table(plan),
        exclusions=records.exclusions(plan),
        doubtful_masks=records.doubtful_masks(plan),
        jobs=records.job_table(plan),
    )


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True)
