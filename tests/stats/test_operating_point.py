import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import fbeta_score
from support import scored

from mammolab.stats.multiplicity import holm
from mammolab.stats.operating_point import choose_threshold, rate_intervals, rates

TABLE_2 = ("accuracy", "ppv", "fdr", "sensitivity", "fnr", "fpr", "specificity", "f1", "f2", "f0.5")


@pytest.mark.parametrize(
    ("tp", "tn", "published"),
    [
        (119, 133, [71.19, 59.80, 40.20, 84.40, 15.60, 37.56, 62.44, 70.00, 77.98, 63.50]),
        (137, 61, [55.93, 47.40, 52.60, 97.16, 2.84, 71.36, 28.64, 63.72, 80.30, 52.81]),
    ],
)
def test_the_papers_table_2(tp, tn, published):
    measured = rates(np.array([tn, 213 - tn, 141 - tp, tp]))
    assert [100 * measured[name] for name in TABLE_2] == pytest.approx(published, abs=0.006)
    assert measured["f2_all_positive"] == pytest.approx(5 * 141 / (5 * 141 + 213))


@given(st.lists(st.integers(0, 9), min_size=4, max_size=16), st.sampled_from([1, 2]))
def test_no_threshold_has_a_higher_f(score, beta):
    score, truth = np.array(score, float), np.arange(len(score)) % 2
    best = max(fbeta_score(truth, score >= one, beta=beta) for one in set(score))
    assert fbeta_score(truth, score >= choose_threshold(truth, score, f"f{beta}"), beta=beta) == pytest.approx(best)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("sensitivity=1", 1.5), ("sensitivity=0.75", 3.5), ("specificity=0.75", 3.5), ("specificity=1", 5.5)],
)
def test_wanted_sensitivity_or_specificity(rule, expected):
    assert choose_threshold(np.array([0, 0, 1, 0, 1, 0, 1, 1]), np.arange(8.0), rule) == expected


def test_rate_intervals_count_patients_and_have_width():
    truth, decision = np.arange(200) // 100, np.r_[np.arange(100) < 30, np.ones(100)].astype(int)
    once = rate_intervals([scored(truth, truth)], [decision], replicates=2000, seed=0)
    assert once["specificity"] == pytest.approx((0.7, 0.61, 0.79), abs=0.015)
    assert once["sensitivity"] == pytest.approx((1, 0.9638, 1), abs=1e-4)
    copied = scored(np.tile(truth, 4), np.tile(truth, 4), np.tile(np.arange(200), 4))
    assert rate_intervals([copied], [np.tile(decision, 4)], replicates=2000, seed=0)["f1"] == once["f1"]


def test_holm():
    adjusted = holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6]))
    np.testing.assert_allclose(adjusted, [0.09, np.nan, 0.04, 0.09, 0.6])
