import json
import re
import weakref

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import precision_recall_curve, roc_auc_score
from support import SEARCH, write_study

import mammolab
from mammolab.settings.errors import StudyError, TrainingError
from mammolab.settings.study_file import parse_value
from mammolab.training import loop


@pytest.fixture(scope="module")
def searched(_phantoms, tmp_path_factory):
    folder = tmp_path_factory.mktemp("searched")
    return mammolab.run(write_study(folder, _phantoms, SEARCH), out=folder / "run")


@pytest.fixture
def run(tmp_path, cohort):
    def run(settings=None, rows=cohort, **options):
        return mammolab.run(write_study(tmp_path, rows, SEARCH), out=tmp_path / "run", settings=settings, **options)

    return run


@pytest.fixture
def trained(monkeypatch):
    keys, train = [], loop.train
    monkeypatch.setattr(loop, "train", lambda job, *rest: (train(job, *rest), keys.append(job.key)))
    return keys


def timeless(results):
    return results.trials.drop(columns="seconds")


def test_rungs_promote_by_both_rules_and_the_best_win(searched):
    trials = searched.trials
    assert trials.groupby("epochs").size().to_dict() == {1: 8, 2: 4, 3: 2}
    for rung, rows in trials.groupby("rung"):
        on = rows[rows["state"] != "stopped"]
        assert on["validation_auc"].max() == rows["validation_auc"].max()
        assert on["validation_f2"].max() == rows["validation_f2"].max()
        assert rung == 3 or set(on["trial"]) == set(trials.query("rung == @rung + 1")["trial"])
    last = trials.query("rung == 3")
    for name, rule in (("best-auc", "f1"), ("best-f2", "f2")):
        (winner,) = last[last["chosen_for"].str.contains(name)].itertuples()
        own = searched.validation.query("strategy == @name")
        precision, recall, _ = precision_recall_curve(own["truth"].astype(int), own["score"])
        assert winner.validation_auc == pytest.approx(roc_auc_score(own["truth"].astype(int), own["score"]))
        assert winner.validation_f2 == pytest.approx(np.max(5 * precision * recall / (4 * precision + recall + 1e-12)))
        column = name.replace("best-", "validation_")
        assert getattr(winner, column) == last[column].max()
        assert mammolab.load_model(searched.folder / "models" / name / "malignancy").description.threshold_rule == rule


def test_only_the_winners_meet_the_test_rows_and_keep_their_weights(searched):
    assert list(searched.predictions["strategy"].unique()) == ["plain", "best-auc", "best-f2"]
    assert set(searched.comparisons["strategy"]) == {"best-auc", "best-f2"}
    for pattern in ("scores-*.json", "weights.safetensors"):
        assert {file.parent.name for file in searched.folder.glob(f"jobs/*/{pattern}")} == set(searched.jobs["job"])


def test_a_winner_is_an_ordinary_strategy(searched, run, cohort, trained):
    trials = pd.read_csv(searched.folder / "trials.csv", dtype=str, keep_default_na=False)
    winner = trials[trials["chosen_for"].str.contains("best-auc")].iloc[0]
    drawn = winner["failure":].drop(["failure", "network.last_map"])
    typed_out = run(
        {f"strategies.plain.{key}": parse_value(text) for key, text in drawn.items()} | {"search.trials": 1}
    )
    assert winner["job"] in trained
    scores = searched.predictions.query("strategy == 'best-auc'").set_index("id")["score"]
    assert list(typed_out.predictions.query("strategy == 'plain'")["score"]) == list(scores)
    used = mammolab.load_model(searched.folder / "models/best-auc/malignancy").predict(
        searched.folder / "../cohort.csv"
    )
    np.testing.assert_allclose(used.set_index("id")["score"][scores.index], scores, atol=1e-6)


def test_shuffled_test_labels_change_no_choice_score_or_threshold(searched, run, cohort):
    cohort["split"] = searched.splits["split"].to_numpy()
    test = cohort["split"] == "test"
    cohort.loc[test, "label"] = np.random.default_rng(0).permutation(cohort.loc[test, "label"])
    shuffled, kept = run(), ["strategy", "id", "score", "decision", "threshold", "breast_threshold"]
    assert list(shuffled.predictions["truth"]) != list(searched.predictions["truth"])
    pd.testing.assert_frame_equal(timeless(shuffled), timeless(searched))
    pd.testing.assert_frame_equal(shuffled.predictions[kept], searched.predictions[kept])


def test_the_winners_validation_scores_are_marked(searched, run, tmp_path):
    marks = searched.validation.groupby("strategy")["optimistic"].all().to_dict()
    assert marks == {"plain": False, "best-auc": True, "best-f2": True}
    assert "optimistic" in mammolab.evaluate(searched.folder / "validation.csv", out=tmp_path / "again").answer
    assert "also chose best-auc and best-f2" in run({"evaluation.test": False, "search.trials": 2}).answer


def test_the_report_shows_the_search(searched):
    page = searched.report.read_text()
    for part in ("rungs", "leaderboard", "choices", "candidates-figure", "cost-figure", "choices-figure"):
        assert f'id="{part}"' in page
    assert "SECRET" not in page
    leaders = pd.read_csv(searched.folder / "tables/leaderboard.csv")
    assert leaders["AUC, optimistic"][0] == round(searched.trials.query("rung == 3")["validation_auc"].max(), 3)


def test_a_stopped_search_resumes_and_more_trials_extend_it(searched, run, trained, monkeypatch):
    train = loop.train

    def stopping(job, *rest):
        if len(trained) == 5:
            raise KeyboardInterrupt
        train(job, *rest)

    monkeypatch.setattr(loop, "train", stopping)
    with pytest.raises(KeyboardInterrupt):
        run({"search.trials": 6})
    monkeypatch.setattr(loop, "train", train)
    run({"search.trials": 6})
    assert len(trained) == len(set(trained)) == 6 + 3 + 2 + 1
    extended = run()
    assert not set(trained[:6]) & set(trained[12:])
    pd.testing.assert_frame_equal(timeless(extended), timeless(searched))
    pd.testing.assert_frame_equal(extended.predictions, searched.predictions)


def test_every_candidate_in_full_and_each_run_on_its_own(run):
    results = run({"search.rungs": [], "search.trials": 3, "split.runs": 2})
    assert results.trials.groupby(["run", "epochs"]).size().to_dict() == {(1, 3): 3, (2, 3): 3}
    for (number, _), scores in results.trial_scores.groupby(["run", "trial"]):
        assert set(scores["id"]) == set(results.splits.query(f"run == {number} and split == 'validation'")["id"])


def test_a_budget_is_kept(searched, run):
    budget = 0.6 * searched.trials["operations"].sum()
    trials = run({"search.budget": budget}).trials
    assert 0.3 * budget < trials.query("state != 'over budget'")["operations"].sum() <= budget
    assert {"over budget", "chosen"} <= set(trials["state"])
    with pytest.raises(StudyError, match="even the cheapest") as refusal:
        run({"search.budget": 1000})
    assert "chosen" in set(
        run({"search.budget": float(re.search(r"of (\S+) to", str(refusal.value))[1])}).trials["state"]
    )


def test_a_candidate_that_diverges_or_runs_out_of_memory_fails_alone(run, monkeypatch, tmp_path):
    learn, failed = loop.Trainer.learn, weakref.WeakSet()

    def greedy(self, epoch):
        if failed - {self}:
            pytest.fail("an earlier failure still holds its memory")
        if self.settings.learning_rate == 0.002:
            failed.add(self)
        return torch.empty(1 << 50) if self.settings.learning_rate == 0.002 else learn(self, epoch)

    monkeypatch.setattr(loop.Trainer, "learn", greedy)
    trials = run({"search.choices": {"training.learning_rate": [0.001, 0.002, 1e30]}}).trials
    first = trials.query("rung == 1").groupby("training.learning_rate")["failure"].first()
    assert first[0.001] == "" and "out of memory" in first[0.002] and "NaN" in first[1e30]
    assert set(trials.query("state == 'chosen'")["training.learning_rate"]) == {0.001}
    with pytest.raises(TrainingError, match="best-auc, malignancy, run 1: no candidate finished.*NaN"):
        run({"search.choices": {"training.learning_rate": [1e30]}, "strategies.plain.training.learning_rate": 1e30})
    assert set(pd.read_csv(tmp_path / "run/trials.csv")["state"]) == {"failed"}


def test_if_all_finalists_fail_the_next_in_line_go_on(searched, run, monkeypatch):
    doomed, train = set(searched.trials.query("rung == 3")["job"]), loop.train
    monkeypatch.setattr(loop, "train", lambda job, *rest: 1 / 0 if job.key in doomed else train(job, *rest))
    last = run().trials.query("rung == 3")
    assert (last["state"] == "failed").sum() == 2 and "chosen" in set(last["state"])


def test_a_pretrained_strategys_settings_are_searched(run, tmp_path, trained):
    choices = {
        "network": ["test_resnet", "test_efficientnet"],
        "preprocessing.size": [32, 48],
        "freeze": [[], ["bn1"]],
        "training.learning_rate": {"low": 1e-4, "high": 1e-2},
    }
    stage = {"data": "target", "column": "view", "classes": ["cc", "mlo"], "validation": 0.3, "training": {"epochs": 1}}
    tuned = {"select": "auc", "weights": "random", "pretrain": [stage], "search": {"choices": choices, "rungs": [1]}}
    results = run({"strategies": {"tuned": tuned}, "search": {"trials": 4}})
    assert (results.trials[list(choices)].nunique() > 1).all()
    (winner,) = results.trials.query("state == 'chosen'").to_dict("records")
    recipe = mammolab.load_model(results.folder / "models/tuned/malignancy").description.recipe
    assert (recipe.network, recipe.training.learning_rate) == (winner["network"], winner["training.learning_rate"])
    assert list(results.jobs["stage"]) == ["1-target", "target"]
    assert len(list(results.folder.glob("jobs/*/weights.safetensors"))) == 2


def test_given_lesion_cnns_can_be_the_choices(run):
    networks = [{"kernels": [size, 4], "kernel_sizes": [3, 3], "pools": [2, 2], "dense": [5]} for size in (4, 6, 8)]
    results = run({"search": {"rungs": [], "choices": {"network": networks}}, "training.epochs": 1})
    assert sorted(json.loads(one)["kernels"][0] for one in results.trials["network"]) == [4, 6, 8]


def test_what_no_candidate_could_do_is_refused_before_training(run, searched, trained):
    with pytest.raises(StudyError, match='no layer "cnv2"'):
        run({"search.choices.freeze": [[], ["conv1"], ["cnv2"]]})
    weights = {"test_resnet": str(searched.folder / "models/plain/malignancy"), "test_vit": __file__}
    with pytest.raises(StudyError, match="cannot start one from a mammolab model"):
        run({"search": {"choices": {"network": list(weights)}}, "weights": weights})
    assert not trained


def test_a_dry_run_lists_the_rungs(run, trained):
    answer = run(dry_run=True).answer
    assert "8 for 1 epochs, then 4 for 2 epochs, then 2 for 3 epochs" in answer and "Up to 14 search jobs" in answer
    assert not trained
