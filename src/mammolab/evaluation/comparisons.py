"""comparisons.csv"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from mammolab.evaluation.score_set import ScoreSet
from mammolab.stats.bootstrap import bootstrap_test
from mammolab.stats.delong import delong_test
from mammolab.stats.multiplicity import holm
from mammolab.stats.runs_test import LEAST_RUNS, runs_test

COLUMNS = ["task", "strategy", "baseline", "level", "difference", "low", "high", "p", "p_adjusted", "method"]


def comparison_table(sets: Sequence[ScoreSet], baseline: str, *, replicates: int, seed: int) -> pd.DataFrame:
    """Each strategy less the baseline, on the rows that both scored."""
    baselines = {(one.task, one.level): one for one in sets if one.strategy == baseline}
    records = []
    for one in sets:
        if one.strategy != baseline and (other := baselines.get((one.task, one.level))):
            ours, theirs = _paired(one, other)
            place = {"task": one.task, "strategy": one.strategy, "baseline": baseline, "level": one.level}
            counts = {
                "paired": len(ours.rows),
                "unpaired": len(one.rows) + len(other.rows) - 2 * len(ours.rows),
            }
            records += [place | counts | {"note": ""} | test for test in _tests(ours, theirs, replicates, seed)]
    table = pd.DataFrame(records, columns=[*COLUMNS, "paired", "unpaired", "note"])
    table["p_adjusted"] = table.groupby(["level", "method"])["p"].transform(lambda p: holm(p.to_numpy(float)))
    return table


def _paired(one: ScoreSet, other: ScoreSet) -> tuple[ScoreSet, ScoreSet]:
    keys = ["run", "key", "truth"]
    ours, theirs = (side.rows.set_index(keys) for side in (one, other))
    shared = theirs.index.intersection(ours.index, sort=False)
    ours, theirs = ours.loc[shared].reset_index(), theirs.loc[shared].reset_index()
    return replace(one, rows=ours.assign(patient=theirs["patient"])), replace(other, rows=theirs)


def _tests(ours: ScoreSet, theirs: ScoreSet, replicates: int, seed: int) -> Iterator[dict[str, Any]]:
    if reason := ours.why_not_estimable():
        yield from ({"method": method, "note": reason} for method in ("delong", "bootstrap"))
        return
    runs, baseline = ours.scored(), theirs.scored()
    yield {"method": "delong", **delong_test(runs, baseline)._asdict()}
    yield {
        "method": "bootstrap",
        **bootstrap_test(runs, baseline, replicates=replicates, seed=seed)._asdict(),
    }
    if len(runs) < LEAST_RUNS:
        return
    by_run = theirs.rows.groupby("run")
    tested, trained = by_run["patient"].nunique(), by_run["training_patients"].first()
    if tested.sum() > theirs.rows["patient"].nunique():
        yield {"method": "runs", "note": "not estimable: the runs are scored on some of the same patients"}
    elif trained.isna().any():
        yield {"method": "runs", "note": "not estimable: there is no training_patients column"}
    else:
        yield {
            "method": "runs",
            **runs_test(runs, baseline, test_to_train=tested.sum() / trained.sum())._asdict(),
        }
