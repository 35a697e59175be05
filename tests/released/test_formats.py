"""Each numbered folder was written by a release, from phantoms. Every later release must open it as it is."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mammolab
from mammolab.settings.study_file import read_study


@pytest.fixture(params=sorted(Path(__file__).parent.glob("[0-9]*/")), ids=lambda folder: folder.name)
def released(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "released")


@pytest.mark.parametrize("strategy", ["lesion-cnn", "shortened"])
def test_its_models_give_the_scores_that_they_gave(released, strategy):
    then = pd.read_csv(released / "run/predictions.csv").query("strategy == @strategy")
    now = mammolab.load_model(released / "run/models" / strategy / "malignancy").predict(released / "cohort.csv")
    now = now.set_index("id").loc[then["id"]]
    assert then["score"].std() > 0.01
    for column in ("score", "breast_score", "threshold", "breast_threshold"):
        np.testing.assert_allclose(now[column], then[column], atol=2e-3)


def test_its_record_of_who_was_seen_still_works_by_id_and_by_image(released):
    model, rows = (
        mammolab.load_model(released / "run/models/lesion-cnn/malignancy"),
        pd.read_csv(released / "cohort.csv"),
    )
    rows["path"] = [released / path for path in rows["path"]]
    is_tested = rows["id"].isin(pd.read_csv(released / "run/predictions.csv")["id"])
    for cohort in (rows.assign(path="gone.png"), rows.assign(source="elsewhere")):
        assert list(model.predict(cohort)["seen"] == "no") == list(is_tested)


def test_its_predictions_give_the_aucs_that_they_gave(released):
    now = mammolab.evaluate(released / "run/predictions.csv", out=released / "evaluation").metrics
    aucs = [table.query("metric == 'auc'")["value"] for table in (now, pd.read_csv(released / "run/metrics.csv"))]
    np.testing.assert_allclose(*aucs)


def test_its_study_files_mean_the_same_and_run_on_in_its_folder(released):
    for file in ("study.toml", "run/study.toml"):
        study = read_study(released / file, data={}, settings={})
        for name, own in study.strategies.items():
            model = mammolab.load_model(released / "run/models" / name / "malignancy")
            assert study.recipe(own, has_boxes=True) == model.description.recipe
    splits = pd.read_csv(released / "run/splits.csv")
    results = mammolab.run(released / "study.toml", out=released / "run")
    assert list(results.splits["split"]) == list(splits["split"]) and not list(released.glob("run/*-yours-*"))
