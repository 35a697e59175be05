"""With a tiny network of the same family, from random weights."""

import pytest
from support import ROOT

import mammolab

BOX = ["x", "y", "width", "height"]
TINY = {
    "strategies.convnext.network": "test_convnext2",
    "strategies.convnext.weights": "random",
    "head.after": "stages.2.blocks.0",
    "training.epochs": 1,
    "evaluation.replicates": 100,
    "compute.processes": 1,
}


def run(preset, cohort, folder, settings=None, **options):
    cohort.to_csv(folder / "cohort.csv", index=False)
    settings = TINY | (settings or {})
    return mammolab.run(
        preset, data={"target": folder / "cohort.csv"}, settings=settings, out=folder / "run", **options
    )


def test_whole_image_needs_no_boxes_and_explains_itself(cohort, tmp_path):
    results = run("whole-image", images := cohort.drop(columns=BOX), tmp_path, {"preprocessing.size": [96, 64]})
    assert set(results.metrics["level"]) == {"image", "breast"}
    model = mammolab.load_model(results.folder / "models/convnext/malignancy")
    assert model.description.recipe.preprocessing.mask and len(model.weights) == 4
    assert "log-sum-exp" in results.report.read_text(encoding="utf-8")
    assert model.predict(images[:2], explain=tmp_path / "maps")["heat_map"].notna().all()


def test_lesion_copes_with_rare_cancers(cohort, tmp_path):
    rare = cohort[(cohort["label"] == "benign") | (cohort.index < 32)]
    results = run("lesion", rare, tmp_path, {"preprocessing.size": 32})
    validation = results.validation
    assert validation["score"].mean() == pytest.approx(validation["truth"].mean(), abs=0.08)
    assert validation["truth"].mean() < 0.3


def test_lesion_says_when_it_is_given_whole_mammograms(cohort, tmp_path, capfd):
    assert "Estimated" in run("lesion", cohort, tmp_path, dry_run=True).answer
    assert "whole mammograms" not in capfd.readouterr().err
    run("lesion", cohort.drop(columns=BOX), tmp_path, dry_run=True)
    assert 'use the preset "whole-image"' in " ".join(capfd.readouterr().err.split())


def test_the_manuals_stage_on_lesions_runs(cohort, tmp_path):
    stage = (ROOT / "docs/presets.md").read_text(encoding="utf-8").split("```toml")[1].split("```")[0]
    (tmp_path / "study.toml").write_text(mammolab.init("whole-image") + stage, encoding="utf-8")
    cohort.to_csv(tmp_path / "lesions.csv", index=False)
    settings = {"data.lesions": str(tmp_path / "lesions.csv"), "preprocessing.size": [96, 64], "split.folds": 2}
    settings["strategies.convnext.pretrain.0.validation"] = 0.3
    results = run(tmp_path / "study.toml", cohort.drop(columns=BOX), tmp_path, settings)
    assert list(results.history["stage"].unique()) == ["1-lesions", "target"]
    assert not set(results.stage_splits["patient"]) & set(results.predictions["patient"])
