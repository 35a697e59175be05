"""Carrying out a plan, from its jobs to its models and their predictions."""

import shutil
from itertools import groupby
from pathlib import Path

import pandas as pd

from mammolab.evaluation.results import Results
from mammolab.evaluation.score_set import score_sets, shared_level
from mammolab.progress import say
from mammolab.settings.errors import TrainingError
from mammolab.stats.delong import mean_auc
from mammolab.study.fitted import Fitted, has_test_scores, predictions_of, score_test_rows, settle
from mammolab.study.outputs import write_outputs
from mammolab.study.pictures import batch_gallery, case_galleries
from mammolab.study.plan import Plan
from mammolab.study.results_cache import ResultsCache
from mammolab.study.runner import Runner
from mammolab.study.search import Halving, remove_losers_stages, run_searches
from mammolab.study.trials import trial_table
from mammolab.study.workers import Workers
from mammolab.training.job import frozen_folder


def conduct(plan: Plan, workers: Workers, out: Path) -> Results:
    cache = ResultsCache(plan, out)
    if results := cache.recall():
        say("Nothing has changed since the study finished.")
    else:
        cache.remember(results := _carry_out(plan, Runner(workers), out))
    return results


def _carry_out(plan: Plan, runner: Runner, out: Path) -> Results:
    study = plan.study
    searches = [Halving(contest) for contest in plan.contests]
    scored: list[tuple[Fitted, pd.DataFrame]] = []
    kept: list[Fitted] = []
    # Task by task, so that the weights that are not kept never pile up.
    for task in study.tasks:
        runner.name(plan.parts)
        run_searches(plan, [search for search in searches if search.contest.task == task], runner)
        runner.name(plan.parts)
        finished = _fit_task(plan, task, runner)
        scored += [(one, predictions_of(plan, one) if study.evaluation.test else one.validation) for one in finished]
        kept += _keep(plan, finished, kept, runner)
    remove_losers_stages(plan, runner)
    shutil.rmtree(frozen_folder(out / "jobs"), ignore_errors=True)
    failed = {tuple(fit.place.values()): fit for fit in plan.fits if fit.job.key in runner.failures}.values()
    missing = [f"{fit.title}: {runner.failures[fit.job.key]}" for fit in failed]
    missing += [reason for search in searches for reason in search.missing()]
    if not kept:
        Results(out, trials=trial_table(searches)).write_tables(replacing=())
        raise TrainingError("\n".join(missing))
    shown = next(table for one, table in scored if one is kept[0])
    galleries = [batch_gallery(plan), *case_galleries(plan, kept[0], shown, runner)]
    results = write_outputs(plan, scored, kept, searches, galleries, missing, out)
    if missing:
        count = f"{len(missing)} of {len(missing) + len(scored)} models are missing."
        raise TrainingError("\n".join([count, *missing, f"The other jobs' results are in {results.report}."]))
    return results


def _fit_task(plan: Plan, task: str, runner: Runner) -> list[Fitted]:
    fits, tested = [fit for fit in plan.fits if fit.task == task], plan.study.evaluation.test
    models, unfinished = [list(folds) for _, folds in groupby(fits, lambda fit: fit.place)], []
    for members in models:
        needs_weights = tested and not has_test_scores(members)
        unfinished += [fit.job for fit in members if needs_weights or not fit.job.outcome()]
    runner.run_wave(unfinished, f"Training for {task}")
    finished = []
    for members in models:
        outcomes = [outcome for fit in members if fit.job.key not in runner.failures and (outcome := fit.job.outcome())]
        if len(outcomes) == len(members):
            finished.append(settle(plan, members, outcomes))
    if tested:
        score_test_rows(finished, runner)
    return finished


def _keep(plan: Plan, finished: list[Fitted], kept_before: list[Fitted], runner: Runner) -> list[Fitted]:
    """The models of one task that stay on disk."""
    kept = finished
    if plan.study.keep == "best" and finished:
        best = _best_on_validation(finished)
        kept = [one for one in finished if one.fit.strategy == best]
        needed = {job.key for one in (*kept, *kept_before) for job in one.jobs}
        for job in (job for one in finished for job in one.jobs if job.key not in needed):
            runner.remove_weights(job)
    runner.run_wave([job for one in kept for job in one.jobs], "Training the kept models again")
    # Training again, on another machine, can give other weights than those that were scored.
    for fit, scored in (pair for one in kept for pair in zip(one.members, one.outcomes, strict=True)):
        if (now := fit.job.outcome()) and now.weights_digest != scored.weights_digest:
            raise TrainingError(f"{fit.title} had to be trained again, and differs. Run the same command again.")
    return [one for one in kept if not any(job.key in runner.failures for job in one.jobs)]


def _best_on_validation(finished: list[Fitted]) -> str:
    """By the mean AUC over the runs, at the finest level that all strategies have."""
    sets = score_sets(pd.concat([one.validation for one in finished], ignore_index=True))
    level = shared_level(sets)
    return max((one for one in sets if one.level == level), key=lambda one: mean_auc(one.scored())).strategy
