import json
import shutil

import numpy as np
import pytest

import mammolab
from mammolab.settings.errors import ModelError, OutputError


@pytest.fixture
def model(finished):
    return finished.folder / "models/turned/malignancy"


@pytest.fixture
def sent(model, tmp_path):
    return shutil.copytree(model, tmp_path / "sent")


def test_it_gives_the_runs_own_scores(finished, model, cohort):
    predicted = mammolab.load_model(model).predict(cohort).set_index("id")
    for table in (finished.predictions, finished.validation):
        own = table.query("strategy == 'turned'")
        np.testing.assert_allclose(predicted.loc[own["id"], "score"], own["score"], atol=1e-6)
        assert list(predicted.loc[own["id"], "decision"]) == list(own["decision"])


def test_evaluate_leaves_out_patients_whom_the_model_has_seen(finished, model, cohort, tmp_path):
    predicted = mammolab.predict(model, cohort, out=tmp_path / "p.csv")
    assert list(predicted["seen"] == "no") == list(finished.splits["split"] == "test")
    results = mammolab.evaluate(tmp_path / "p.csv", out=tmp_path / "e")
    assert len(results.exclusions) == (finished.splits["split"] != "test").sum()
    own = finished.metrics.query("strategy == 'turned' and metric in ('auc', 'f2')")["value"]
    np.testing.assert_allclose(results.metrics.query("metric in ('auc', 'f2')")["value"], own)


def test_away_from_its_run_it_says_that_overlap_is_unchecked(sent, cohort, capsys):
    assert list(mammolab.load_model(sent).predict(cohort["path"][0])["seen"]) == ["unchecked"]
    assert "unchecked" in capsys.readouterr().err


def test_an_unreadable_file_has_no_score_and_stops_nothing(model, cohort):
    cohort.loc[1, "path"] = "gone.png"
    predicted = mammolab.load_model(model).predict(cohort[:3].drop(columns="label"))
    assert list(predicted["score"].isna()) == list(predicted["decision"].isna()) == [False, True, False]
    assert "no such file" in predicted["problem"][1] and "truth" not in predicted


def test_it_names_no_patient_or_path(model, finished):
    assert {file.name for file in model.iterdir()} == {"model.json", "weights.safetensors"}
    for file in model.iterdir():
        assert b"SECRET" not in file.read_bytes() and str(finished.folder.parents[1]).encode() not in file.read_bytes()


def test_a_users_file_is_not_overwritten(model, cohort, tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    with pytest.raises(OutputError, match="--overwrite"):
        mammolab.predict(model, cohort[:1], out=tmp_path / "mine.csv")
    assert (tmp_path / "mine.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [
        ("weights.safetensors", lambda content: content[:-1] + b"x", "damaged"),
        ("model.json", lambda content: content[:50], "damaged"),
        ("model.json", lambda content: json.dumps(json.loads(content) | {"format": 99}).encode(), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(sent, file, spoil, message):
    (sent / file).write_bytes(spoil((sent / file).read_bytes()))
    with pytest.raises(ModelError, match=message):
        mammolab.load_model(sent)


def test_a_run_folder_points_to_its_models(finished):
    with pytest.raises(ModelError, match="Try .*malignancy"):
        mammolab.load_model(finished.folder)
