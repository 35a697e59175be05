"""A study's folder: its tables, models and report."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from mammolab.evaluation.assessment import assess
from mammolab.evaluation.results import Results
from mammolab.files.atomic import write_text
from mammolab.progress import say
from mammolab.report.findings import Findings, Gallery
from mammolab.report.page import write_report
from mammolab.settings.study_file import resolved_toml
from mammolab.study import records
from mammolab.study.cautions import plan_cautions
from mammolab.study.fitted import Fitted
from mammolab.study.plan import Plan
from mammolab.study.saved_models import save_models
from mammolab.study.search import Halving
from mammolab.study.trials import trial_score_table, trial_table


def write_outputs(
    plan: Plan,
    scored: list[tuple[Fitted, pd.DataFrame]],
    kept: list[Fitted],
    searches: list[Halving],
    galleries: list[Gallery],
    missing: list[str],
    out: Path,
) -> Results:
    say("Writing the statistics and the report.")
    study, tested = plan.study, plan.study.evaluation.test
    predictions = pd.concat([table for _, table in scored], ignore_index=True)
    rules = {name: study.threshold_rule(name) for name in study.strategies} if tested else None
    baseline = next(iter(study.strategies))
    assessment = assess(predictions, study.evaluation, baseline=baseline, seed=study.seed, optimistic_rules=rules)
    Results(out).report.unlink(missing_ok=True)  # it comes last, so it never stands beside tables that it is not of
    write_text(out / "study.toml", resolved_toml(study))
    cautions = plan_cautions(plan)
    save_models(plan, kept, assessment.metrics, cautions, out)
    results = replace(
        planned_results(plan, out),
        predictions=predictions if tested else pd.DataFrame(),
        validation=pd.concat([one.validation for one, _ in scored], ignore_index=True),
        history=records.history_table(plan),
        trials=trial_table(searches),
        trial_scores=trial_score_table(searches),
        **assessment.tables(),
    )
    results = results.stamped_leaky() if study.split.is_leaky else results
    results.write_tables()
    latest_first = {fit.strategy: fit for fit in reversed(plan.fits)}
    first = [latest_first[name] for name in study.strategies if name in latest_first]
    findings = Findings(
        title=study.name,
        assessment=assessment,
        exclusions=results.exclusions,
        seed=study.seed,
        cautions=[*cautions, *(f"Missing, because its training failed: {job}" for job in missing)],
        leaky=study.split.is_leaky,
        study=study,
        settings={fit.strategy: fit.settings for fit in first},
        recipes={fit.strategy: fit.job.recipe for fit in first},
        trials=results.trials,
        trial_scores=results.trial_scores,
        splits=results.splits,
        given_splits=set(plan.target.rows.get("split", ())),
        label_counts=records.label_counts(plan),
        patient_counts=plan.patient_counts,
        history=results.history,
        jobs=results.jobs,
        galleries=galleries,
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
