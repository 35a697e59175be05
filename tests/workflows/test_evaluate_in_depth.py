import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support import command, write_study

import mammolab
from mammolab.settings.errors import MammolabError, TableError

ORDER = ["1", "2", "3", "4a", "5"]


@pytest.fixture
def table():
    random, number = np.random.default_rng(0), np.arange(400)
    truth = number // 2 % 2
    rows = pd.DataFrame({"id": number, "patient": number // 2, "side": "L", "truth": truth})
    rows["score"] = 1 / (1 + np.exp(0.5 - truth - random.normal(size=400)))
    rows["birads"] = np.array(ORDER)[(truth + random.normal(1.5, 1, 400)).round().clip(0, 4).astype(int)]
    rows.loc[:19, "birads"] = ["0"] * 10 + ["", "NA"] * 5
    return rows.assign(
        decision=(rows["score"] > 0.5).astype(int), age=40 + number // 10, name="SECRET" + rows["patient"].astype(str)
    )


def test_subgroups_are_scored_apart_and_rare_values_are_not_named(table, tmp_path):
    results = mammolab.evaluate(table, out=tmp_path, subgroups=["Age", "name"])
    groups = results.subgroups.set_index(["column", "group"])
    assert list(groups.loc["age"].index) == ["under 50", "50–59", "60–69", "70 or over"]
    own = table[table["age"].between(50, 59)]
    assert groups["auc"]["age", "50–59"] == pytest.approx(roc_auc_score(own["truth"], own["score"]))
    assert groups["sensitivity"]["age", "50–59"] == own.query("truth == 1")["decision"].mean()
    assert list(groups.loc["name"].index) == ["other"] and "SECRET" not in results.report.read_text(encoding="utf-8")
    assert set(mammolab.evaluate(table, out=tmp_path).subgroups["column"]) == {"age"}
    mammolab.evaluate(table.drop(columns="age"), out=tmp_path, overwrite=True)
    assert not (tmp_path / "subgroups.csv").exists()


def test_a_reader_is_compared_on_the_rows_that_she_rated(table, tmp_path):
    table.assign(birads=table["birads"].str.upper()).to_csv(tmp_path / "p.csv", index=False)
    options = "--reader=birads", f"--reader-order={','.join(ORDER)}", "--reader-positive=4a, 5", "--reader-ignore=0"
    assert command("evaluate", tmp_path / "p.csv", "--out", tmp_path / "e", *options).returncode == 0
    found = pd.read_csv(tmp_path / "e/reader.csv").set_index(["level", "metric"])
    rated = table[20:].assign(rank=lambda rows: rows["birads"].map(ORDER.index))
    breasts = rated.groupby("patient").agg({"truth": "max", "score": "mean", "rank": "max"})
    for level, rows in (("image", rated), ("breast", breasts)):
        expected = [roc_auc_score(rows["truth"], rows[column]) for column in ("score", "rank")]
        assert list(found.loc[(level, "auc"), ["model", "reader"]]) == pytest.approx(expected)
    cancers = rated.query("truth == 1")
    difference = cancers["decision"].mean() - (cancers["rank"] >= 3).mean()
    assert found["difference"]["image", "sensitivity"] == pytest.approx(difference)
    assert found["unrated"]["image", "auc"] == 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reader": {"column": "birads"}}, "give the order of its values"),
        ({"reader": {"column": "birads", "order": ORDER}}, 'birads "0" has no place'),
        ({"reader": {"column": "birads", "positive": ["BI-RADS 5"], "ignore": [0]}}, "is never bi-rads 5"),
        ({"reader": {"column": "birads", "positive": [4, 5], "ignore": [0]}}, 'birads "4a" has no place'),
        ({"reader": {"column": "birads", "positive": ["4a", 5]}}, 'birads "0" has no place'),
        ({"subgroups": ["agee"]}, 'Did you mean "age"'),
    ],
)
def test_what_is_unclear_is_refused(table, tmp_path, options, message):
    with pytest.raises(MammolabError, match=message):
        mammolab.evaluate(table, out=tmp_path, **options)


def test_a_study_refuses_them_before_training(cohort, tmp_path):
    with pytest.raises(TableError, match='column "density" is required'):
        mammolab.run(
            write_study(tmp_path, cohort), out=tmp_path / "run", settings={"evaluation.subgroups": ["density"]}
        )
    reader = {"evaluation.reader": {"column": "decision", "positive": ["benign"]}}
    with pytest.raises(TableError, match='a column "decision" of their own'):
        mammolab.run(
            write_study(tmp_path, cohort.assign(decision=cohort["label"])), out=tmp_path / "run", settings=reader
        )
    assert not (tmp_path / "run").exists()


def test_a_study_of_stacked_views_with_a_reader_and_an_ignored_label(cohort, tmp_path):
    cohort.loc[:7, "label"] = "unclear"
    cohort["birads"] = np.where((cohort["label"] == "malignant") & (cohort["view"] == "CC"), 5, 2)
    settings = {
        "preprocessing": {"size": 32, "region": "breast"},
        "strategies.turned.preprocessing.views": "mlo-cc-mlo",
        "tasks.malignancy.ignore": ["unclear"],
        "evaluation.reader": {"column": "birads", "order": [2, 5]},
    }
    results = mammolab.run(write_study(tmp_path, cohort), out=tmp_path / "run", settings=settings)
    assert list(results.reader.query("level == 'breast'")["reader"]) == [1, 1]
    assert set(results.metrics.query("metric == 'calibration_prevalence'")["strategy"]) == {"plain", "turned"}
    assert "there were 72 rows of 36 patients" in results.report.read_text(encoding="utf-8")
    assert "8: its label is not in the task" in (results.folder / "figures/flow.svg").read_text(encoding="utf-8")
    assert set(mammolab.load_model(results.folder / "models/plain/malignancy").predict(cohort["path"][0])["level"]) == {
        "image"
    }


def test_a_breast_that_lost_its_cancer_does_not_pass_for_benign(table, tmp_path):
    table.loc[0, ["truth", "score"]] = 1, np.nan
    table.loc[4:99, "age"] = np.nan
    results = mammolab.evaluate(
        table.assign(seen="unchecked", age=table["age"].astype(object).fillna("NA")), out=tmp_path
    )
    assert list(results.metrics.query("metric == 'rows' and run == 'all'")["value"]) == [399, 199]
    assert {"50–59", "unknown"} <= set(results.subgroups["group"]) and "is unchecked" in results.answer


def test_a_site_that_predicts_the_label_is_warned_of_and_no_other(table, cohort, tmp_path, capsys):
    table["site"] = np.where((table["truth"] == 1) ^ (table["patient"] % 5 == 0), "north", "south")
    table["vendor"] = table["patient"] % 7
    answer = mammolab.evaluate(table, out=tmp_path / "e").answer
    assert "The site alone predicts the label, with an AUC of 0.80" in answer and "vendor" not in answer
    mammolab.run(write_study(tmp_path, cohort.assign(vendor=cohort["label"])), out=tmp_path / "run", dry_run=True)
    assert "The vendor alone predicts the label" in capsys.readouterr().err


def test_edited_scores_are_not_judged_by_old_breast_scores(finished, tmp_path):
    edited = finished.predictions.assign(score=1 - finished.predictions["score"])
    results = mammolab.evaluate(edited, out=tmp_path)
    query = "metric == 'auc' and level == 'breast'"
    np.testing.assert_allclose(results.metrics.query(query)["value"], 1 - finished.metrics.query(query)["value"])
    assert "does not follow from its scores" in results.answer


def test_the_flow_chart_counts_what_was_left_out(table, tmp_path):
    table.loc[:6, "score"] = np.nan
    mammolab.evaluate(table, out=tmp_path)
    chart = (tmp_path / "figures/flow.svg").read_text(encoding="utf-8")
    assert all(words in chart for words in ("400 rows given", "7: it has no score", "393 rows of 197 patients"))
