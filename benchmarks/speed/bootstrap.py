"""The paired bootstrap of two AUCs beside pROC's, on synthetic scores. Each is timed inside its own process."""

import timeit

import numpy as np
import pandas as pd
from bench import HERE, timed

from mammolab.stats.bootstrap import bootstrap_test
from mammolab.stats.scored import Scored

_CASES, _REPLICATES = 4935, 2000


def rows(bench):
    random = np.random.default_rng(0)
    truth = (random.random(_CASES) < 0.3).astype(int)
    scores = {name: truth + random.normal(size=_CASES) for name in "ab"}
    pd.DataFrame({"truth": truth, **scores}).to_csv(file := bench.work / "scores.csv", index=False)
    sides = [[Scored(truth, np.column_stack([-score, score]), np.arange(_CASES))] for score in scores.values()]
    ours = np.median(timeit.repeat(lambda: bootstrap_test(*sides, replicates=_REPLICATES, seed=0), number=1))
    theirs = timed("Rscript", HERE / "peers/proc.R", file, _REPLICATES).result
    yield {"Cases": f"{_CASES:,}", "mammolab": f"{ours:.2f} s", "pROC": f"{theirs:.1f} s ({theirs / ours:.0f}x)"}
