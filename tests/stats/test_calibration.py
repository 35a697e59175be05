import numpy as np
import pytest
from scipy.special import expit, logit, softmax
from sklearn.calibration import _sigmoid_calibration
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, brier_score_loss, roc_curve
from support import scored

from mammolab.stats.calibration import Calibration, brier_score, calibration_slope
from mammolab.stats.clustered import mean_difference
from mammolab.stats.curve_points import curve_points


def both(score):
    return np.column_stack([1 - score, score])


def overconfident(random, count, patients=1):
    """Twice too confident. With `patients`, each has that many equal rows."""
    logits = random.normal(-1, 1.5, count)
    truth = (random.random(count) < expit(logits)).astype(int)
    return truth.repeat(patients), expit(2 * logits).repeat(patients), np.arange(count).repeat(patients)


def test_two_classes_are_calibrated_as_by_scikit_learn():
    truth, score, _ = overconfident(np.random.default_rng(0), 300)
    ours, (slope, offset) = Calibration.fit(truth, both(score)), _sigmoid_calibration(logit(score), truth)
    assert (ours.slope, ours.offsets[1]) == pytest.approx((-slope, -offset), abs=1e-4)


def test_more_classes_get_their_true_probabilities_back():
    random = np.random.default_rng(0)
    logits = random.normal(size=(20_000, 3))
    truth, spoilt = (logits + random.gumbel(size=logits.shape)).argmax(1), softmax(3 * logits + [0, 2, -1], axis=1)
    assert np.abs(Calibration.fit(truth, spoilt).apply(spoilt) - softmax(logits, axis=1)).max() < 0.03


@pytest.mark.parametrize("score", [[0, 0.1, 0.9, 1], [0.9, 0.8, 0.2, 0.1], [0.5] * 4])
def test_few_rows_give_no_certainty_and_no_ranking_is_turned_round(score):
    fitted = Calibration.fit(np.array([0, 0, 1, 1]), both(np.array(score)))
    calibrated = fitted.apply(both(np.array([0.1, 0.5, 0.9])))[:, 1]
    assert 0.1 < calibrated[0] < calibrated[1] < calibrated[2] < 0.9


def test_the_slope_is_the_regressions_and_its_interval_covers_clustered_rows():
    random = np.random.default_rng(0)
    truth, score, patients = overconfident(random, 300)
    fitted = LogisticRegression(C=1e9, tol=1e-10).fit(logit(score)[:, None], truth)
    assert calibration_slope([scored(truth, score, patients)]).value == pytest.approx(fitted.coef_[0, 0], abs=1e-5)
    slopes = [calibration_slope([scored(*overconfident(random, 300, patients=4))]) for _ in range(300)]
    assert 0.91 < np.mean([one.low < 0.5 < one.high for one in slopes]) < 0.98
    assert calibration_slope([scored([0, 0, 1, 1], [0.1, 0.2, 0.2, 0.9])]) is None


def test_points_of_the_curves_equal_scikit_learns_even_with_ties():
    truth, score, patients = overconfident(np.random.default_rng(1), 400)
    score = score.round(1)
    points = curve_points([scored(truth, score, patients)], replicates=200, seed=0)
    false, true, _ = roc_curve(truth, score, drop_intermediate=False)
    expected = {
        "average_precision": average_precision_score(truth, score),
        "sensitivity_at_specificity_0.9": true[false <= 0.1].max(),
        "specificity_at_sensitivity_0.9": 1 - false[true >= 0.9].min(),
    }
    for name, value in expected.items():
        assert points[name].value == pytest.approx(value) and points[name].low <= value <= points[name].high


def test_the_brier_interval_covers_where_positives_are_rare():
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        score = random.beta(1, 49, 1500)
        truth = (random.random(1500) < score).astype(int)
        brier = brier_score([scored(truth, score)])
        covered.append(brier.low < 49 / (50 * 51) < brier.high)
    assert brier.value == pytest.approx(brier_score_loss(truth, score)) and np.mean(covered) > 0.91


def test_repeated_rows_do_not_narrow_an_interval():
    once, often = (scored(*overconfident(np.random.default_rng(2), 200, patients=count)) for count in (1, 5))
    for measure in (
        lambda run: curve_points([run], replicates=200, seed=0)["average_precision"],
        lambda run: brier_score([run]),
        lambda run: mean_difference([run], [(run.scores[:, 1] > 0.5) - 0.5], 1),
    ):
        assert measure(once) == pytest.approx(measure(often))
