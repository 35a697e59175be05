import json
import shutil

import numpy as np
import pandas as pd
import pytest
from dicoms import write_export
from PIL import Image
from support import write_phantoms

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
        np.testing.assert_allclose(predicted.loc[own["id"], "breast_score"], own["breast_score"], atol=1e-5)
        for column in ("decision", "breast_decision"):
            assert list(predicted.loc[own["id"], column]) == list(own[column])


def test_rows_and_breasts_are_calibrated_on_the_validation_rows(finished, model):
    own = finished.validation.query("strategy == 'turned'")
    for rows, column in ((own, "score"), (own.drop_duplicates("patient"), "breast_score")):
        assert rows[column].mean() == pytest.approx(rows["truth"].mean(), abs=1e-4)
    readout = mammolab.load_model(model).description.readout
    assert readout.breast != readout.members[0] and len(set(readout.thresholds.values())) == 2


def test_another_cohort_shows_both_prevalences(model, tmp_path):
    other = write_phantoms(tmp_path, 12, seed=5, prefix="ELSE", labels=("benign", "negative", "malignant"))
    mammolab.predict(model, other.replace({"label": {"negative": "benign"}}), out=tmp_path / "p.csv")
    mammolab.evaluate(tmp_path / "p.csv", out=tmp_path / "e")
    shown = pd.read_csv(tmp_path / "e/tables/calibration.csv")
    assert shown[["Prevalence here", "When calibrated"]].to_numpy().tolist() == [["33.3%", "50.0%"]] * 2


def test_unlike_inputs_are_flagged(model, cohort, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (32, 32), np.uint8)
    Image.fromarray(noise).save(tmp_path / "noise.png")
    loaded = mammolab.load_model(model)
    assert set(loaded.predict(cohort)["unlike"]) == {""}
    whole, noisy = loaded.predict([cohort["path"][0], tmp_path / "noise.png"])["unlike"]
    assert "whole mammogram" in whole and "more noise" in noisy


def test_the_card_says_what_the_model_is(finished, model):
    card = (model / "card.md").read_text(encoding="utf-8")
    auc = finished.metrics.query("strategy == 'turned' and metric == 'auc'")["value"].iloc[0]
    for words in (
        "not for diagnosis",
        "random weights",
        "Licence",
        "| Test | malignant | 6 | 12 |",
        f"| AUC | {auc:.3f}",
    ):
        assert words in card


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
    assert {file.name for file in model.iterdir()} == {"model.json", "weights.safetensors", "card.md"}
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


def test_another_hospitals_women_with_the_same_ids_need_only_a_source(model, cohort, tmp_path):
    other = write_phantoms(tmp_path, 8, seed=5)
    write_export(tmp_path / "dicom", other).to_csv(tmp_path / "outcomes.csv", index=False)
    for name, seen in ((None, {"yes", "no"}), ("elsewhere", {"no"})):
        options = {"labels": tmp_path / "outcomes.csv", "rows": "lesion", "source_name": name, "overwrite": True}
        mammolab.build_cohort(tmp_path / "dicom", out=tmp_path / "c.csv", **options)
        assert set(mammolab.load_model(model).predict(tmp_path / "c.csv")["seen"]) == seen


def test_two_ids_with_one_image_count_once_in_an_evaluation(sent, cohort, tmp_path):
    twice = pd.concat([cohort[:12], cohort[:2].assign(patient="twin", x=100)])
    assert "On 6 patients" in mammolab.evaluate(mammolab.load_model(sent).predict(twice), out=tmp_path / "e").answer
