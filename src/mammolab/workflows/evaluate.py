"""mammolab evaluate"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from mammolab.cohort.caveats import caveats, is_leaky
from mammolab.evaluation.assessment import assess
from mammolab.evaluation.decisions import with_decisions
from mammolab.evaluation.predictions import Source, read_predictions
from mammolab.evaluation.results import Results
from mammolab.evaluation.shortcuts import shortcut_cautions
from mammolab.files.claims import Claim, file_marks
from mammolab.report.findings import Findings
from mammolab.report.page import write_report
from mammolab.settings.errors import StudyError
from mammolab.settings.evaluation import Evaluation
from mammolab.settings.study_file import explain


def evaluate(
    predictions: Source | Sequence[Source],
    *,
    out: str | Path,
    threshold: float | str | None = None,
    validation: Source | Sequence[Source] = (),
    subgroups: Sequence[str] | None = None,
    reader: Mapping[str, object] | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Results:
    """Statistics and a report for files or DataFrames with `truth` and `score`. The first is the baseline.

    Decisions come from a `decision` or `threshold` column, or from `threshold`: a number, or a rule such
    as "f1" or "sensitivity=0.9" to apply to `validation`, which has one table for each of `predictions`.
    `subgroups` and `reader` are as in a study's [evaluation].
    """
    try:
        settings = Evaluation.model_validate({"subgroups": subgroups, "reader": reader})
    except ValidationError as error:
        raise StudyError(explain(error, "evaluate")) from None
    sources = [one if isinstance(one, pd.DataFrame) else Path(one) for one in _listed(predictions)]
    read = read_predictions(sources, settings)
    claim = Claim(Path(out), "evaluate", {"tables": [mark for one in sources for mark in file_marks(one)]}, overwrite)
    claim.check()
    table = with_decisions(read.table, threshold, _listed(validation))
    assessment = assess(table, settings, baseline=table["strategy"].iloc[0], seed=seed)
    results = Results(Path(out), exclusions=read.exclusions, **assessment.tables())  # type: ignore[arg-type]
    results = results.stamped_leaky() if is_leaky(table) else results
    reasons = read.exclusions["reason"].value_counts()
    notes = read.notes + [f"{count:,} rows were left out: {reason}." for reason, count in reasons.items()]
    findings = Findings("Evaluation", assessment, read.exclusions, seed, _cautions(table), notes, is_leaky(table))
    first = assessment.sets[0]
    findings = replace(findings, splits=table[(table["strategy"] == first.strategy) & (table["task"] == first.task)])
    with claim.held():
        results.report.unlink(missing_ok=True)
        results.write_tables(replacing=assessment.tables())
        return replace(results, answer=write_report(findings, results.report))


def _cautions(table: pd.DataFrame) -> list[str]:
    cases = table.drop_duplicates(["task", "id"]).groupby("task", sort=False)["truth"]
    truths = {str(task): pd.Series(pd.factorize(truth, sort=True)[0], truth.index) for task, truth in cases}
    said = caveats(table) + shortcut_cautions(table, truths)
    if unlike := table.loc[table["is_unlike"], "id"].nunique():
        said.append(f"{unlike:,} of {table['id'].nunique():,} inputs were flagged as unlike the model's training data.")
    if 0 < (undecided := (table["decision"].isna() & table["score"].notna()).sum()) < table["score"].count():
        said.append(f"{undecided:,} rows have no decision, so their models have no figures at a threshold.")
    if table["is_unchecked"].any():
        said.append(
            "The model was away from its run's folder, so overlap with its training patients is unchecked. "
            "If it has seen some of these patients, the figures are too high."
        )
    return said


def _listed(sources: Source | Sequence[Source]) -> Sequence[Source]:
    return [sources] if isinstance(sources, str | Path | pd.DataFrame) else sources
