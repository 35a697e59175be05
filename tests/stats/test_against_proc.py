import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri
from support import needs, scored

from mammolab.stats.bootstrap import bootstrap_test
from mammolab.stats.delong import delong_interval, delong_test

SCRIPT = """
suppressMessages(library(pROC)); set.seed(1)
d <- read.csv(commandArgs(TRUE)[1])
a <- roc(d$truth, d$a, levels=0:1, direction="<"); b <- roc(d$truth, d$b, levels=0:1, direction="<")
test <- roc.test(a, b, method="delong")
boot <- roc.test(a, b, method="bootstrap", boot.n=1000)
cat(sprintf("%.17g", c(ci.auc(a), test$p.value, test$conf.int, boot$statistic)))
"""


@needs("Rscript")
@pytest.mark.parametrize(("rows", "decimals"), [(30, 6), (400, 0), (400, 1)])
def test_one_row_a_patient_equals_proc(tmp_path, rows, decimals):
    random = np.random.default_rng(rows)
    truth = (np.arange(rows) % 3 == 0).astype(int)
    a = (truth + random.normal(size=rows)).round(decimals)
    b = (a + random.normal(size=rows)).round(decimals)
    pd.DataFrame({"truth": truth, "a": a, "b": b}).to_csv(tmp_path / "d.csv", index=False)
    (tmp_path / "s.R").write_text(SCRIPT)
    printed = subprocess.check_output(["Rscript", tmp_path / "s.R", tmp_path / "d.csv"], text=True)
    low, auc, high, p, least, most, statistic = map(float, printed.split())

    ours, theirs = [scored(truth, a)], [scored(truth, b)]
    assert delong_interval(ours) == pytest.approx((auc, low, high), abs=1e-9)
    assert delong_test(ours, theirs)[1:] == pytest.approx((least, most, p), abs=1e-9)
    resampled = bootstrap_test(ours, theirs, replicates=4000, seed=0)
    assert -ndtri(resampled.p / 2) == pytest.approx(abs(statistic), rel=0.08)
