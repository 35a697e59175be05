import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import mammolab
from mammolab.settings.errors import MammolabError


def scores(seed=0, noise=1.0, first=0):
    number = np.arange(first, first + 120)
    truth = number // 2 % 2
    score = truth + noise * np.random.default_rng(seed).normal(size=120)
    return pd.DataFrame({"id": number, "patient": number // 2, "side": "L", "truth": truth, "score": score})


def metric(results, name, level="image"):
    return results.metrics.query("metric == @name and level == @level and run == 'all'")


def test_it_gives_a_runs_own_figures(finished, tmp_path):
    results = mammolab.evaluate(finished.folder / "predictions.csv", out=tmp_path)
    honest = finished.metrics[~finished.metrics["metric"].str.startswith("optimistic")].reset_index(drop=True)
    columns = ["strategy", "level", "metric", "value"]
    pd.testing.assert_frame_equal(results.metrics[columns], honest[columns])
    for ours, theirs in ((results.metrics, honest), (results.comparisons, finished.comparisons)):
        np.testing.assert_allclose(*(table.query("method == 'delong'")["low"] for table in (ours, theirs)))


def test_truth_and_score_are_enough_and_no_threshold_is_made_up(tmp_path):
    table = scores()[["truth", "score"]]
    results = mammolab.evaluate(table, out=tmp_path)
    assert metric(results, "auc")["value"].item() == pytest.approx(roc_auc_score(table["truth"], table["score"]))
    assert not {"threshold", "sensitivity", "f1", "brier"} & set(results.metrics["metric"])
    assert "each row counts as a patient" in results.answer
    assert results.exclusions.empty and "left out" not in results.answer


def test_a_strategy_called_mean_is_no_footer_and_a_subgroup_no_patient(tmp_path):
    table = pd.concat([scores().assign(strategy="a"), scores(1).assign(strategy="mean")]).assign(patient_group="x")
    results = mammolab.evaluate(table[["strategy", *table.columns.drop("strategy")]], out=tmp_path)
    assert list(metric(results, "patients")["value"]) == [60, 60]


def test_a_row_that_lacks_a_class_score_is_left_out(tmp_path):
    truth = np.arange(40) % 4
    table = pd.DataFrame(np.eye(4)[truth], columns=[f"score_{name}" for name in "abcd"])
    table = table.assign(truth=np.array(list("abcd"))[truth], score=0.5)
    table.loc[1:3, "score_a"] = np.nan
    results = mammolab.evaluate(table, out=tmp_path)
    assert metric(results, "auc")["value"].item() == 1 and len(results.exclusions) == 3


@pytest.mark.parametrize("key", ["id", "path"])
def test_rows_are_paired_by_key_not_by_order(tmp_path, key):
    first, second = (table.rename(columns={"id": key}) for table in (scores(), scores(1, 0.3)))
    ordered = mammolab.evaluate([first, second], out=tmp_path / "a")
    shuffled = mammolab.evaluate([first, second[[key, "truth", "score"]].sample(frac=1)], out=tmp_path / "b")
    pd.testing.assert_frame_equal(ordered.comparisons, shuffled.comparisons)
    assert f"paired by {key}" in ordered.answer
    assert "scores higher" in ordered.answer and "better strategy" not in ordered.answer


def test_rows_without_a_partner_or_a_score_are_counted(tmp_path):
    second = scores(1)[10:]
    second.loc[20, "score"] = np.nan
    results = mammolab.evaluate([scores(), second], out=tmp_path)
    assert tuple(results.comparisons.iloc[0][["paired", "unpaired"]]) == (109, 11)
    assert list(results.exclusions["reason"]) == ["it has no score"]


def test_thresholds_come_from_a_number_or_from_other_patients(tmp_path):
    table, validation = scores(), scores(5, first=1000)
    fixed = mammolab.evaluate(table, threshold=0.5, out=tmp_path)
    assert metric(fixed, "sensitivity")["value"].item() == (table.query("truth == 1")["score"] >= 0.5).mean()
    fitted = mammolab.evaluate(table, threshold="sensitivity=0.9", validation=validation, out=tmp_path)
    threshold = metric(fitted, "threshold")["value"].item()
    assert (validation.query("truth == 1")["score"] >= threshold).mean() == 0.9
    assert metric(fitted, "threshold", "breast")["value"].item() != threshold


def test_a_breast_takes_its_most_severe_label(tmp_path):
    table = scores().assign(label="negative")
    table.loc[table["truth"] == 1, "label"] = "recalled-benign"
    table.loc[2, ["label", "truth"]] = "malignant", 0
    breasts = table.groupby("patient").agg(truth=("truth", "min"), score=("score", "mean"))
    value = metric(mammolab.evaluate(table, out=tmp_path), "auc", "breast")["value"].item()
    assert value == pytest.approx(roc_auc_score(breasts["truth"], breasts["score"]))


def test_one_patient_in_a_class_is_not_estimable(tmp_path):
    table = scores().assign(truth=lambda rows: (rows["patient"] == 0).astype(int))
    results = mammolab.evaluate([table, table], out=tmp_path)
    assert metric(results, "auc")["value"].isna().all() and results.comparisons["p"].isna().all()
    assert "not estimable: 1 positive patient" in results.answer


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ([scores().drop(columns="truth")], {}, 'column "truth" is required'),
        ([scores().assign(truth=2)], {}, "row 2: truth should be 0 or 1"),
        ([scores().assign(id=1)], {}, "is there twice"),
        ([scores().drop(columns="id")] * 2, {}, 'needs an "id" column'),
        ([scores(), scores(first=500)], {}, "shares no row"),
        ([scores(), scores().assign(truth=1)], {}, "another truth"),
        ([scores()], {"threshold": "f1"}, "never fitted"),
        ([scores()], {"validation": scores(1)}, "share patients"),
        ([scores()[["truth", "score"]]], {"validation": scores()[["truth", "score"]]}, "share patients"),
    ],
)
def test_what_would_mislead_is_refused(tmp_path, tables, options, message):
    with pytest.raises(MammolabError, match=message):
        mammolab.evaluate(tables, out=tmp_path, **options)
