"""The preset itself, on phantoms, with a tiny network in place of the paper's two."""

import json

import numpy as np
import pandas as pd
import pytest
from support import STUDY, write_phantoms, write_study

import mammolab
from mammolab.training import loop

STRATEGIES = ["ddsm", "frozen", "density", "chest", "multi-view", "resnet"]
TINY = {"kernels": [4, 4], "kernel_sizes": [3, 3], "pools": [2, 2], "dense": [4]}
SETTINGS = {
    **{f"strategies.{name}.network": TINY for name in STRATEGIES},
    "preprocessing.size": 24,
    "strategies.resnet.preprocessing.size": 20,
    "training.epochs": 1,
    "evaluation.replicates": 100,
    "split": {"runs": 3, "test": "k-fold", "validation": 0.2},
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretraining")
    labels = {
        "target": ("negative", "recalled-benign", "malignant"),
        "ddsm": ("benign", "malignant"),
        "density": ("a", "b", "c"),
        "chest": ("other", "infiltration"),
    }
    for seed, (name, classes) in enumerate(labels.items()):
        rows = write_phantoms(folder / name, 37 if name == "target" else 9, seed=seed, prefix=name, labels=classes)
        if name == "target":
            rows.loc[72:, ["patient", "side"]] = "target002", "R"  # the healthy breast of a woman with cancer
            rows = rows.drop(index=0)
        rows.drop(columns=["x", "y", "width", "height"]).to_csv(folder / f"{name}.csv", index=False)
    data = {name: folder / f"{name}.csv" for name in labels}
    return lambda **options: mammolab.run(
        "paper-pretraining", data=data, out=folder / "run", **{"settings": SETTINGS} | options
    )


@pytest.fixture(scope="module")
def results(study):
    return study()


def test_every_cell_is_filled_and_every_patient_is_tested_once(results):
    aucs = results.metrics.query("metric == 'auc' and level == 'breast'")
    assert aucs.groupby(["strategy", "task"]).size().tolist() == [4] * 36 and aucs["value"].notna().all()
    means = aucs[aucs["run"] != "all"].groupby(["strategy", "task"])["value"].mean()
    np.testing.assert_allclose(aucs[aucs["run"] == "all"].set_index(["strategy", "task"])["value"][means.index], means)
    tested = results.splits.query("split == 'test'")
    assert tested["id"].is_unique and len(tested) == 71
    assert set(results.predictions["id"] + results.predictions["run"].astype(str)) == set(
        tested["id"] + tested["run"].astype(str)
    )
    assert results.jobs.query("stage != 'target'")["job"].nunique() == 5


def test_pairs_are_compared_per_breast_on_the_breasts_that_both_scored(results):
    paired = results.comparisons.query("strategy == 'multi-view' and task == 'three-class'")
    assert paired[["level", "method", "paired", "unpaired"]].to_numpy().tolist() == [
        ["breast", method, 35, 1] for method in ("delong", "bootstrap", "runs")
    ]
    reasons = results.exclusions.query("task == ''")["reason"].value_counts().to_dict()
    assert reasons == {
        "its label is not in the stage": 6,
        "a negative image of a woman with a finding": 2,
        "it has no partner for an MLO and CC pair": 1,
    }


def test_holms_family_is_all_strategies_by_all_tasks(results):
    family = results.comparisons.query("level == 'breast' and method == 'delong'")
    assert len(family) == 30 and family["p_adjusted"].min() == pytest.approx(min(1, 30 * family["p"].min()))


def test_only_the_best_on_validation_is_kept_and_nothing_is_trained_again(results, study, monkeypatch):
    by_validation = mammolab.evaluate(results.validation, out=results.folder.parent / "validation").metrics
    aucs = by_validation.query("metric == 'auc' and run == 'all' and level == 'breast'").set_index(["task", "strategy"])
    kept = [(model.name, model.parent.name) for model in results.folder.glob("models/*/*")]
    assert len(kept) == 6 and all(aucs.loc[cell, "value"] == aucs.loc[cell[0], "value"].max() for cell in kept)
    assert len(list(results.folder.glob("jobs/*/weights.safetensors"))) == 5 + 6 * 3
    monkeypatch.setattr(loop, "train", None)
    pd.testing.assert_frame_equal(study().metrics, results.metrics)


def test_evaluate_reads_two_and_three_classes_from_one_file(results, tmp_path):
    again = mammolab.evaluate(results.folder / "predictions.csv", out=tmp_path).comparisons
    for method in ("delong", "runs"):
        np.testing.assert_allclose(*(one.loc[one["method"] == method, "p"] for one in (again, results.comparisons)))


def test_the_report_has_the_papers_tables_and_figures(results, browser):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto(results.report.as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
    for name in ("design", "auc", "runs", "differences", "roc", "learning"):
        assert page.locator(f"#{name}-figure img").evaluate("image => image.naturalWidth") > 0
        assert (results.folder / f"figures/{name}.svg").is_file()
    for name, rows in (("labels", 4), ("splits", 13), ("p-values", 10), ("stages", 6)):
        assert (
            page.locator(f"#{name} tbody tr").count() == len(pd.read_csv(results.folder / f"tables/{name}.csv")) == rows
        )


def test_a_dry_run_warns_of_small_classes_and_estimates(study, capsys):
    answer = study(settings=SETTINGS | {"seed": 5}, dry_run=True).answer
    assert "113 jobs, 113 to do. Estimated" in answer and "GB of disk" in answer
    assert "under 10 are unreliable" in capsys.readouterr().err


def test_a_multi_view_model_scores_pairs(cohort, tmp_path):
    results = mammolab.run(
        write_study(tmp_path, cohort), settings={"preprocessing.views": "mlo-cc-mlo"}, out=tmp_path / "run"
    )
    scored = mammolab.load_model(tmp_path / "run/models/plain/malignancy").predict(cohort[1:])
    own = results.predictions.query("strategy == 'plain' and patient != 'SECRET000'")
    for view in ("CC", "MLO"):
        np.testing.assert_allclose(
            scored[scored["view"] == view].set_index("patient")["score"][own["patient"]], own["score"], atol=1e-6
        )
    assert "no partner" in scored["problem"][0]


def test_a_class_of_one_test_patient_says_so_and_stops_nothing(cohort, tmp_path):
    few = cohort[(cohort["label"] == "benign") | (cohort.index < 12)]
    results = mammolab.run(
        write_study(tmp_path, few), settings={"split.runs": 3, "split.test": 0.1}, out=tmp_path / "run"
    )
    assert "not estimable: 1 positive patient in run 1" in results.answer


def test_a_split_by_image_stamps_every_output(cohort, tmp_path):
    results = mammolab.run(write_study(tmp_path, cohort), settings={"split.by": "image"}, out=tmp_path / "run")
    assert results.splits.groupby("patient")["split"].nunique().max() > 1
    tables = [file for file in results.folder.rglob("*.csv") if file.name != "seen.csv"]
    assert len(tables) > 10 and all("leaky" in pd.read_csv(file) for file in tables)
    assert all("LEAKY" in file.read_text() for file in (results.report, *results.folder.glob("figures/*")))
    assert json.loads((results.folder / "models/plain/malignancy/model.json").read_text())["leaky"]
    assert "LEAKY" in mammolab.evaluate(results.folder / "predictions.csv", out=tmp_path / "again").answer


@pytest.mark.slow
def test_a_helpful_stage_is_detected_and_another_seed_rarely_is(tmp_path):
    write_phantoms(tmp_path / "source", 60, seed=8, prefix="SOURCE", contrast=0.4).to_csv(
        tmp_path / "source.csv", index=False
    )
    network = {"kernels": [8, 8], "kernel_sizes": [5, 3], "pools": [2, 2], "dense": [8]}
    brief = {"network": network, "training": {"epochs": 3}, "augmentation": {"flips": True}}
    stage = {"data": "source", "classes": ["benign", "malignant"], "training": {"epochs": 60}, "validation": 0.2}
    strategies = {"plain": brief, "staged": brief | {"pretrain": [stage]}}
    strategies |= {f"seed-{seed}": brief | {"seed": seed} for seed in range(1, 21)}
    settings = {"strategies": strategies, "training.epochs": 60, "split": {"runs": 5, "test": "k-fold"}}
    study = write_study(tmp_path, write_phantoms(tmp_path, 100, seed=7, contrast=0.4), STUDY)
    results = mammolab.run(study, data={"source": tmp_path / "source.csv"}, settings=settings, out=tmp_path / "run")
    p = results.comparisons.query("level == 'lesion'").set_index(["method", "strategy"])["p"]
    called = {method: int((p[method].drop("staged") < 0.05).sum()) for method in ("delong", "runs")}
    print(f"staged: p = {p['runs', 'staged']:.4f}; of 20 other seeds, called different: {called}")
    aucs = results.metrics.query("metric == 'auc' and run == 'all' and level == 'lesion'").set_index("strategy")[
        "value"
    ]
    print(aucs[["plain", "staged"]].round(3).to_dict())
    assert aucs["plain"] < 0.95 and aucs["plain"] < aucs["staged"]
    assert p["runs", "staged"] < 0.05 and called["runs"] <= 2
