import numpy as np
import pandas as pd
import pytest
from dicoms import view, write_dicom
from PIL import Image
from sklearn.metrics import roc_auc_score
from support import DATA, needs_data, write_study

import mammolab
from mammolab.settings.errors import OutputError, TableError, TrainingError
from mammolab.settings.study_file import read_study
from mammolab.study.pictures import batch_gallery
from mammolab.study.planner import plan_study
from mammolab.training import loop

REQUIRED = {
    "splits": "run id path patient split",
    "predictions": "strategy task run id path patient exam side view label truth score decision",
    "metrics": "strategy task run level metric value low high method",
    "comparisons": "task strategy baseline level difference low high p p_adjusted method",
    "history": "strategy task run stage epoch train_loss validation_loss validation_auc",
    "validation": "strategy task run id truth score",
    "exclusions": "id path reason",
}


def with_split(cohort, results):
    return cohort.assign(split=results.splits["split"].to_numpy())


@pytest.mark.parametrize("name", REQUIRED)
def test_the_folder_holds_the_tables(finished, name):
    assert set(REQUIRED[name].split()) <= set(pd.read_csv(finished.folder / f"{name}.csv"))


def test_metrics_follow_from_the_predictions(finished):
    rows = finished.predictions.query("strategy == 'plain'")
    assert set(rows["id"]) == set(finished.splits.query("split == 'test'")["id"])
    metric = finished.metrics.query("strategy == 'plain' and run == 'all'").set_index(["level", "metric"])["value"]
    breasts = rows.groupby("patient")[["truth", "score"]].mean()
    assert metric["lesion", "auc"] == pytest.approx(roc_auc_score(rows["truth"].astype(int), rows["score"]))
    assert metric["breast", "auc"] == pytest.approx(roc_auc_score(breasts["truth"].astype(int), breasts["score"]))
    assert metric["lesion", "sensitivity"] == pytest.approx(rows.query("truth == 1")["decision"].mean())
    assert list(rows["decision"]) == list(rows["score"] >= metric["lesion", "threshold"])
    assert metric["lesion", "optimistic_f1"] >= metric["lesion", "f1"]


def test_test_rows_decide_nothing(finished, cohort, tmp_path):
    cohort = with_split(cohort, finished)
    test = cohort["split"] == "test"
    cohort.loc[test, "label"] = cohort["label"].map({"benign": "malignant", "malignant": "benign"})
    cohort.loc[test, "x"] += 20
    changed = mammolab.run(write_study(tmp_path, cohort), out=tmp_path / "run")
    pd.testing.assert_frame_equal(changed.validation, finished.validation, check_like=True)
    assert not np.allclose(changed.predictions["score"], finished.predictions["score"])


def test_closed_test_rows_are_not_opened(finished, cohort, tmp_path):
    cohort = with_split(cohort, finished)
    study = write_study(tmp_path, cohort)
    mammolab.run(study, out=tmp_path / "run")
    cohort.loc[cohort["split"] == "test", "path"] += ".gone"
    results = mammolab.run(write_study(tmp_path, cohort), out=tmp_path / "run", settings={"evaluation.test": False})
    assert results.predictions.empty and results.metrics.empty and len(results.validation_metrics)
    assert not (tmp_path / "run/predictions.csv").exists()
    assert "optimistic" in results.answer


def test_an_edit_trains_only_what_it_touches(cohort, tmp_path, monkeypatch):
    study, trained, train = write_study(tmp_path, cohort), [], loop.train
    first = mammolab.run(study, out=tmp_path / "run")
    monkeypatch.setattr(loop, "train", lambda job, *rest: (trained.append(rest[-1]), train(job, *rest)))
    write_study(tmp_path, cohort[::-1])
    again = mammolab.run(study, out=tmp_path / "run", settings={"evaluation.threshold": "sensitivity=0.9"})
    assert trained == []
    assert sorted(again.predictions["score"]) == sorted(first.predictions["score"])
    mammolab.run(study, out=tmp_path / "run", settings={"strategies.turned.augmentation.shear": 5})
    assert trained == ["[1/1] turned, malignancy, run 1"]


def test_a_dry_run_lists_jobs_and_writes_nothing(cohort, tmp_path):
    results = mammolab.run(write_study(tmp_path, cohort), out=tmp_path / "run", dry_run=True)
    assert list(results.jobs["state"]) == ["to do", "to do"]
    assert "2 jobs, 2 to do" in results.answer
    assert not (tmp_path / "run").exists()


def changed(column, row, value):
    def change(cohort):
        cohort[column] = cohort[column].astype(object)
        cohort.loc[row, column] = value
        return cohort

    return change


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            changed("label", 10, "malignent"),
            r'row 12: label "malignent" is in no class.*Did you mean "malignant"',
        ),
        (changed("label", 10, ""), "row 12: label is empty"),
        (changed("patient", 0, ""), "row 2: patient is empty"),
        (changed("path", 3, "gone.png"), "row 5: .*gone.png: no such file.*exclude.unreadable"),
        (changed("path", 3, "study.toml"), "row 5: .*not a"),
        (changed("x", 3, 9000), "row 5: .*box lies outside"),
        (changed("x", 3, ""), "row 5: a box needs all of"),
        (changed("x", 3, "1.063"), "row 5: a point in the box may mark thousands"),
        (lambda rows: rows.assign(**rows[["x", "y", "width", "height"]][2:]), "row 2: it has no box, though"),
        (changed("side", 3, "both"), 'row 5: side is "both"'),
        (
            lambda rows: rows.rename(columns={"patient": "patients"}),
            'column "patient" is required.*"patients"',
        ),
        (lambda rows: rows.drop(columns="label"), 'column "label" is required'),
        (lambda rows: pd.concat([rows, rows[:1]]), "row 82: it repeats row 2"),
        (lambda rows: rows.assign(split=["train", "test"] * 40), "row 3: patient .* is in test here"),
        (
            lambda rows: rows.assign(split=["test"] * 2 + ["train"] * 78),
            'test split .* no "malignant" patient',
        ),
    ],
)
def test_a_bad_cohort_stops_the_run_before_training(cohort, tmp_path, spoil, message):
    with pytest.raises(TableError, match=message):
        mammolab.run(write_study(tmp_path, spoil(cohort)), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_what_is_left_out_is_listed_and_counted(cohort, tmp_path):
    cohort.loc[0, "path"], cohort.loc[[2, 3], "label"] = "gone.png", "unknown"
    settings = {"exclude.unreadable": True, "tasks.malignancy.ignore": ["unknown"]}
    results = mammolab.run(write_study(tmp_path, cohort), out=tmp_path / "run", settings=settings)
    assert results.exclusions["reason"].value_counts().to_dict() == {
        "its label is not in the task": 2,
        "unreadable": 1,
    }
    assert "<td>unreadable</td><td>1</td>" in results.report.read_text()


def test_a_failed_job_spares_the_others_and_is_reported(cohort, tmp_path):
    settings = {"strategies.turned.training.learning_rate": 1e30}
    with pytest.raises(TrainingError, match="1 of 2 models are missing"):
        mammolab.run(write_study(tmp_path, cohort), out=tmp_path / "run", settings=settings)
    assert set(pd.read_csv(tmp_path / "run/predictions.csv")["strategy"]) == {"plain"}
    assert "Missing, because its training failed: turned" in (tmp_path / "run/report.html").read_text()


def test_other_files_and_other_studies_are_not_overwritten(finished, cohort, tmp_path):
    study = write_study(tmp_path, cohort)
    with pytest.raises(OutputError, match="other files"):
        mammolab.run(study, out=tmp_path)
    with pytest.raises(OutputError, match='the study "study"'):
        mammolab.run(study, out=finished.folder, settings={"name": "another"})


@needs_data
def test_the_papers_preset_runs_on_real_crops(tmp_path):
    rows = pd.read_csv(DATA / "cbis-mass-crops/cohort.csv").head(160)
    rows.assign(path=[DATA / "cbis-mass-crops" / path for path in rows["path"]]).drop(columns="split").to_csv(
        tmp_path / "cohort.csv", index=False
    )
    data = {"target": tmp_path / "cohort.csv"}
    results = mammolab.run("paper-lesion-cnn", data=data, settings={"training.epochs": 1}, out=tmp_path / "run")
    aucs = results.metrics.query("metric == 'auc' and run == 'all'")
    assert list(aucs["strategy"] + " " + aucs["level"]) == [
        f"model-{number} {level}" for number in (1, 2) for level in ("lesion", "breast")
    ]
    assert aucs["value"].between(0, 1).all()


def with_twin(cohort, tmp_path):
    """A new id for patient 0's first film, mirrored, smaller and as a JPEG."""
    image = Image.open(cohort["path"][0]).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    image.resize((216, 288), Image.Resampling.LANCZOS).save(tmp_path / "twin.jpg", quality=85)
    return pd.concat(
        [cohort, cohort[:1].assign(path=tmp_path / "twin.jpg", patient="twin", x=100, y=100)], ignore_index=True
    )


def test_one_image_under_two_ids_is_never_on_two_sides(cohort, tmp_path):
    study = write_study(tmp_path, with_twin(cohort, tmp_path))
    splits = mammolab.run(study, out=tmp_path / "run", settings={"split.runs": 3}, dry_run=True).splits
    assert splits["linked_patient"].nunique() == 40
    assert (splits[splits["patient"].isin(["twin", "SECRET000"])].groupby("run")["split"].nunique() == 1).all()


def test_in_a_given_split_the_training_copy_gives_way(cohort, tmp_path):
    cohort = with_twin(cohort, tmp_path).assign(split=["test"] * 20 + ["train"] * 61)
    results = mammolab.run(write_study(tmp_path, cohort), out=tmp_path / "run", dry_run=True)
    assert list(results.exclusions["patient"]) == ["twin"] and "twin" not in set(results.splits["patient"])


def test_whole_images_with_proxy_labels_and_a_folder_to_score(cohort, tmp_path):
    images = cohort.drop(columns=["x", "y", "width", "height"]).assign(label_from="birads")
    results = mammolab.run(write_study(tmp_path, images), out=tmp_path / "run")
    assert set(results.metrics["level"]) == {"image", "breast"} and "proxies" in results.report.read_text()
    assert "proxies" in mammolab.evaluate(results.predictions, out=tmp_path / "again").answer
    view(tmp_path / "new/spot.dcm", SeriesDescription="spot")
    write_dicom(tmp_path / "new/film.dcm", PatientID="7", ImageLaterality="R")
    scored = mammolab.load_model(tmp_path / "run/models/plain/malignancy").predict(tmp_path / "new")
    assert scored[["patient", "side", "problem"]].to_numpy().tolist() == [["7", "R", ""], ["p", "", "spot view"]]
    assert list(scored["score"].isna()) == [False, True]


def test_a_film_whose_mask_fails_is_black_in_the_report(cohort, tmp_path):
    for row, path in cohort["path"].items():
        pixels = np.asarray(Image.open(path))
        cohort.loc[row, "path"] = str(tmp_path / f"{row}.png")
        Image.fromarray(np.where(pixels == 0, 255, pixels).astype(np.uint8)).save(cohort.loc[row, "path"])
    study = write_study(tmp_path, cohort.drop(columns=["x", "y", "width", "height"]))
    plan = plan_study(read_study(study, data={}, settings={"preprocessing.region": "lesion"}), tmp_path / "jobs")
    assert not any(picture.pixels.any() for picture in batch_gallery(plan).pictures)
