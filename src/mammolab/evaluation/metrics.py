"""metrics.csv"""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from mammolab.evaluation.score_set import ScoreSet
from mammolab.stats.calibration import brier_score, calibration_slope
from mammolab.stats.curve_points import curve_points
from mammolab.stats.delong import delong_interval
from mammolab.stats.operating_point import choose_threshold, rate_intervals
from mammolab.stats.scored import Scored

COLUMNS = ["strategy", "task", "run", "level", "metric", "value", "low", "high", "method", "note"]
ALL_RUNS = "all"
OPTIMISTIC = "optimistic_"
_MOST_REPLICATES_OF_A_CURVE = 500


def metric_table(
    sets: Sequence[ScoreSet], *, replicates: int, seed: int, optimistic_rules: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """`optimistic_rules` names, by strategy, a rule to fit to the scored rows too, as the lesion paper did."""
    records = []
    for whole in sets:
        rule = (optimistic_rules or {}).get(whole.strategy)
        runs = whole.by_run()
        measured = {run: list(_measure(part, replicates, seed, rule)) for run, part in runs.items()}
        overall = next(iter(measured.values())) if len(runs) == 1 else list(_measure(whole, replicates, seed, rule))
        place = {"strategy": whole.strategy, "task": whole.task, "level": whole.level, "method": "", "note": ""}
        for run, metrics in {ALL_RUNS: overall, **measured}.items():
            records += [{**place, "run": run, **metric} for metric in metrics]
    return pd.DataFrame(records, columns=COLUMNS)


def _measure(one: ScoreSet, replicates: int, seed: int, rule: str | None) -> Iterator[dict[str, object]]:
    reason, runs = one.why_not_estimable(), one.scored()
    yield {
        "metric": "auc",
        "method": "delong",
        "note": reason,
        **({} if reason else delong_interval(runs)._asdict()),
    }
    yield {"metric": "patients", "value": one.rows["patient"].nunique()}
    yield {"metric": "rows", "value": len(one.rows)}
    if reason or not one.is_binary:
        return
    yield from _of_the_scores(one, runs, min(replicates, _MOST_REPLICATES_OF_A_CURVE), seed)
    if one.rows["decision"].notna().all():
        by_run = one.rows.groupby("run", sort=False)
        if (thresholds := by_run["threshold"].first()).notna().all():
            yield {"metric": "threshold", "value": thresholds.mean()}
        decisions = [decision.to_numpy(int) for _, decision in by_run["decision"]]
        for name, estimate in rate_intervals(runs, decisions, replicates=replicates, seed=seed).items():
            note = "not estimable: nothing was called positive" if pd.isna(estimate.value) else ""
            yield {"metric": name, "method": "bootstrap", "note": note, **estimate._asdict()}
    if rule:
        fitted = [choose_threshold(run.truth, run.scores[:, 1], rule) for run in runs]
        decisions = [run.scores[:, 1] >= threshold for run, threshold in zip(runs, fitted, strict=True)]
        note = "optimistic: the threshold was fitted to these same rows"
        yield {"metric": OPTIMISTIC + "threshold", "value": sum(fitted) / len(fitted), "note": note}
        for name, estimate in rate_intervals(runs, decisions, replicates=1, seed=seed).items():
            yield {"metric": OPTIMISTIC + name, "value": estimate.value, "note": note}


def _of_the_scores(one: ScoreSet, runs: list[Scored], replicates: int, seed: int) -> Iterator[dict[str, object]]:
    """Calibration is measured only where the scores could be probabilities."""
    means = one.rows.groupby("run")[["truth", 1, "calibration_prevalence"]].mean().mean()
    yield {"metric": "prevalence", "value": means["truth"]}
    for name, estimate in curve_points(runs, replicates=replicates, seed=seed).items():
        yield {"metric": name, "method": "bootstrap", **estimate._asdict()}
    if not one.rows[1].between(0, 1).all():
        return
    yield {"metric": "brier", "method": "sandwich", **brier_score(runs)._asdict()}
    yield {"metric": "mean_score", "value": means[1]}
    if pd.notna(means["calibration_prevalence"]):
        yield {"metric": "calibration_prevalence", "value": means["calibration_prevalence"]}
    slope = calibration_slope(runs)
    unfit = {"note": "not estimable: the classes' scores do not overlap, or are all equal"}
    yield {"metric": "calibration_slope", "method": "sandwich", **(slope._asdict() if slope else unfit)}
