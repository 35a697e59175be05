import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr
from sklearn.metrics import roc_auc_score
from support import scored

from mammolab.stats.auc import auc
from mammolab.stats.bootstrap import bootstrap_test
from mammolab.stats.delong import delong_interval, delong_test

SEPARATION = 1.0
TRUE_AUC = ndtr(SEPARATION / np.sqrt(2))


def clustered_cohort(random, patients=150):
    """1 to 8 correlated rows a patient, a fifth of patients with rows of either class, two equal models."""
    patient = np.repeat(np.arange(patients), random.integers(1, 9, patients))
    mixed = (random.random(patients) < 0.2)[patient]
    truth = np.where(mixed, random.random(len(patient)) < 0.5, (random.random(patients) < 0.4)[patient])
    shared = random.normal(size=patients)[patient]

    def model():
        own = random.normal(size=patients)[patient]
        return SEPARATION * truth + 0.3**0.5 * shared + 0.4**0.5 * own + 0.3**0.5 * random.normal(size=len(truth))

    return truth.astype(int), model(), model(), patient


@pytest.mark.parametrize("clustered", [True, False])
def test_only_clustering_keeps_coverage_and_size(clustered):
    random, covered, rejected = np.random.default_rng(0), [], []
    for _ in range(2000):
        truth, a, b, patient = clustered_cohort(random)
        first, second = ([scored(truth, score, patient if clustered else None)] for score in (a, b))
        _, low, high = delong_interval(first)
        covered.append(low <= TRUE_AUC <= high)
        rejected.append(delong_test(first, second).p < 0.05)
    print(f"coverage {np.mean(covered):.4f}, size {np.mean(rejected):.4f}")
    assert (0.93 <= np.mean(covered) <= 0.97) == clustered
    assert (0.035 <= np.mean(rejected) <= 0.065) == clustered


def test_variance_is_obuchowskis_written_out():
    truth, score, _, patient = clustered_cohort(np.random.default_rng(1), 40)
    x, y, of_x, of_y = score[truth == 1], score[truth == 0], patient[truth == 1], patient[truth == 0]
    psi = (x[:, None] > y).astype(float)
    (m, n), area = psi.shape, psi.mean()
    v10 = np.array([(psi.mean(1)[of_x == i] - area).sum() for i in range(40)])
    v01 = np.array([(psi.mean(0)[of_y == i] - area).sum() for i in range(40)])
    i10, i01 = len(set(of_x)), len(set(of_y))
    s10, s01 = i10 / ((i10 - 1) * m) * v10 @ v10, i01 / ((i01 - 1) * n) * v01 @ v01
    variance = s10 / m + s01 / n + 2 * (40 / 39 * v10 @ v01) / (m * n)
    value, low, _ = delong_interval([scored(truth, score, patient)])
    assert value - low == pytest.approx(1.959963984540054 * variance**0.5, abs=1e-12)


def test_the_patient_bootstrap_agrees_with_clustered_delong():
    truth, a, b, patient = clustered_cohort(np.random.default_rng(2), 300)
    first, second = [scored(truth, a, patient)], [scored(truth, b, patient)]
    exact, resampled = delong_test(first, second), bootstrap_test(first, second, replicates=2000, seed=0)
    assert resampled.high - resampled.low == pytest.approx(exact.high - exact.low, rel=0.1)


def test_copying_each_row_changes_nothing():
    truth, a, _, patient = clustered_cohort(np.random.default_rng(3))
    twice = scored(*(np.tile(column, 2) for column in (truth, a, patient)))
    assert delong_interval([twice]) == pytest.approx(delong_interval([scored(truth, a, patient)]))


def test_repeating_a_run_on_the_same_patients_does_not_narrow_the_interval():
    truth, a, _, patient = clustered_cohort(np.random.default_rng(4))
    run = scored(truth, a, patient)
    assert delong_interval([run] * 3) == pytest.approx(delong_interval([run]))


def test_identical_scores_give_p_of_one():
    truth, a, _, patient = clustered_cohort(np.random.default_rng(5))
    same = [scored(truth, a, patient)]
    assert delong_test(same, same) == (0, 0, 0, 1)
    assert bootstrap_test(same, same, replicates=200, seed=0) == (0, 0, 0, 1)


@pytest.mark.parametrize(("score", "expected"), [(np.arange(20), 1), (-np.arange(20), 0), (np.ones(20), 0.5)])
def test_no_interval_has_zero_width_and_direction_is_fixed(score, expected):
    value, low, high = delong_interval([scored(np.arange(20) // 10, score)])
    assert value == expected
    assert high - low > 0.25


def test_near_ties_are_not_ties():
    assert delong_interval([scored([0, 0, 1, 1], 0.5 + np.arange(4) * 1e-15)]).value == 1


@given(st.lists(st.integers(0, 5), min_size=4, max_size=40))
def test_auc_equals_scikit_learns(score):
    run = scored(np.arange(len(score)) % 2, score)
    assert auc(run.truth, run.scores) == pytest.approx(roc_auc_score(run.truth, score))


def test_150000_cases():
    random = np.random.default_rng(6)
    truth = (random.random(150_000) < 0.5).astype(int)
    first, second = ([scored(truth, truth + random.normal(size=len(truth)))] for _ in range(2))
    assert delong_interval(first).value == pytest.approx(TRUE_AUC, abs=0.004)
    exact, resampled = delong_test(first, second), bootstrap_test(first, second, replicates=100, seed=0)
    assert resampled.high - resampled.low == pytest.approx(exact.high - exact.low, rel=0.25)
