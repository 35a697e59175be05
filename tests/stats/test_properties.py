import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import scored

from mammolab.stats.bootstrap import bootstrap_test
from mammolab.stats.delong import delong_interval, delong_test
from mammolab.stats.multiplicity import holm


@st.composite
def cohorts(draw):
    """Truth, two models' scores with many ties, and patients."""
    random, rows = np.random.default_rng(draw(st.integers(0, 10**6))), draw(st.integers(8, 80))
    truth, patients = np.arange(rows) % 2, np.r_[np.arange(8), random.integers(8, size=rows - 8)]
    return truth, *(draw(st.floats(-2, 4)) * truth + random.normal(size=(2, rows))).round(1), patients


@given(cohorts())
def test_only_the_ranks_matter_and_not_the_order_of_rows(cohort):
    truth, score, _, patients = cohort
    value, low, high = estimate = delong_interval([scored(truth, score, patients)])
    assert 0 <= low <= value <= high <= 1 and low < high
    assert delong_interval([scored(truth[::-1], np.exp(score)[::-1], patients[::-1])]) == pytest.approx(estimate)
    assert delong_interval([scored(truth, -score, patients)]) == pytest.approx((1 - value, 1 - high, 1 - low))


@given(cohorts())
def test_repeating_every_row_adds_no_certainty(cohort):
    truth, score, _, patients = cohort
    repeated = scored(*(np.tile(part, 3) for part in (truth, score, patients)))
    assert delong_interval([repeated]) == pytest.approx(delong_interval([scored(truth, score, patients)]))


@given(cohorts(), st.sampled_from([delong_test, lambda *sides: bootstrap_test(*sides, replicates=200, seed=0)]))
def test_swapping_two_models_mirrors_their_comparison(cohort, test):
    truth, *scores, patients = cohort
    one, other = ([scored(truth, score, patients)] for score in scores)
    difference, low, high, p = test(one, other)
    assert test(other, one) == pytest.approx((-difference, -high, -low, p))
    assert 0 <= p <= 1 and test(one, one) == (0, 0, 0, 1)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12).map(np.array))
def test_holm_keeps_the_order_and_lies_between_no_correction_and_bonferronis(p):
    adjusted = holm(p)
    assert (p <= adjusted).all() and (adjusted <= len(p) * p).all() and (np.diff(adjusted[np.argsort(p)]) >= 0).all()
