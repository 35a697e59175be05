import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax
from sklearn.metrics import roc_auc_score
from support import scored

from mammolab.stats.auc import auc
from mammolab.stats.bootstrap import bootstrap_test
from mammolab.stats.delong import delong_interval, delong_test
from mammolab.stats.runs_test import runs_test


def three_classes(random, patients, first=0):
    patient = np.repeat(np.arange(patients), random.integers(1, 5, patients))
    truth = patient % 3

    def model():
        noise = 0.8 * random.normal(size=(patients, 3))[patient] + 0.6 * random.normal(size=(len(patient), 3))
        return scored(truth, softmax(0.8 * np.eye(3)[truth] + noise, axis=1), patient + first)

    return model(), model()


def test_three_classes_give_hand_and_tills_measure():
    run, _ = three_classes(np.random.default_rng(0), 90)
    assert auc(run.truth, run.scores) == pytest.approx(roc_auc_score(run.truth, run.scores, multi_class="ovo"))


def test_three_classes_over_three_runs_keep_coverage_and_size():
    random, covered, rejected = np.random.default_rng(1), [], []
    population, _ = three_classes(random, 300_000)
    true = auc(population.truth, population.scores)
    for _ in range(1000):
        ours, theirs = zip(*(three_classes(random, 45, first=45 * run) for run in range(3)), strict=True)
        _, low, high = delong_interval(ours)
        covered.append(low <= true <= high)
        rejected.append(delong_test(ours, theirs).p < 0.05)
    assert 0.93 <= np.mean(covered) <= 0.97 and 0.03 <= np.mean(rejected) <= 0.07
    exact, resampled = delong_test(ours, theirs), bootstrap_test(ours, theirs, replicates=2000, seed=0)
    assert resampled.high - resampled.low == pytest.approx(exact.high - exact.low, rel=0.1)


def test_the_runs_test_is_the_t_test_with_a_larger_variance():
    random = np.random.default_rng(2)
    ours, theirs = zip(*(three_classes(random, 30) for _ in range(5)), strict=True)
    plain = stats.ttest_rel(*([auc(run.truth, run.scores) for run in side] for side in (ours, theirs)))
    assert runs_test(ours, theirs, test_to_train=0).p == pytest.approx(plain.pvalue)
    corrected = 2 * stats.t.sf(abs(plain.statistic) / np.sqrt(1 + 5 / 8), 4)
    assert runs_test(ours, theirs, test_to_train=1 / 8).p == pytest.approx(corrected)
    assert runs_test(ours, ours, test_to_train=1 / 8) == (0, 0, 0, 1)
