"""Running a study in a folder that already holds one."""

import shutil

import pandas as pd
import pytest
from PIL import Image, ImageOps
from support import SEARCH, STUDY, write_study

import mammolab
from mammolab.settings.errors import ImageError, OutputError
from mammolab.study import conduct


@pytest.fixture
def rows(finished, cohort, tmp_path, monkeypatch):
    """A finished study's, with their own copy of the images and of the cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MAMMOLAB_CACHE", str(tmp_path / "cache"))
    paths = [shutil.copy(path, f"{number}.png") for number, path in enumerate(cohort["path"])]
    rows = cohort.assign(path=paths, split=finished.splits["split"].to_numpy())
    mammolab.run(write_study(tmp_path, rows), out="run")
    return rows


def first_of(rows, split):
    return rows.index[rows["split"] == split][0]


def relabel(rows, split):
    row = first_of(rows, split)
    rows.loc[row, "label"] = {"benign": "malignant", "malignant": "benign"}[rows["label"][row]]


def redraw(rows, split):
    path = rows["path"][first_of(rows, split)]
    ImageOps.posterize(Image.open(path), 3).save(path)


def resave(rows, split):
    path = rows["path"][first_of(rows, split)]
    Image.open(path).copy().save(path, compress_level=9)


@pytest.mark.parametrize(
    ("edit", "split", "prepared", "trained", "new_scores", "new_metrics"),
    [
        (resave, "train", 1, 0, 0, False),
        (relabel, "test", 0, 0, 0, True),
        (redraw, "test", 1, 0, 2, True),
        (relabel, "train", 0, 2, 48, True),
        (redraw, "validation", 1, 2, 48, True),
    ],
)
def test_an_edit_recomputes_just_what_depends_on_it(
    rows, tmp_path, edit, split, prepared, trained, new_scores, new_metrics
):
    def state():
        tables = [pd.read_csv(f"run/{name}.csv") for name in ("predictions", "metrics")]
        made = ("cache/pixels/*/*/*", "run/jobs/*/outcome.json")
        return *tables, *({(file, file.stat().st_mtime_ns) for file in tmp_path.glob(place)} for place in made)

    before = state()
    edit(rows, split)
    mammolab.run(write_study(tmp_path, rows), out="run")
    predictions, metrics, entries, jobs = state()
    assert (len(entries - before[2]), len(jobs - before[3])) == (prepared, trained)
    assert (predictions["score"] != before[0]["score"]).sum() == new_scores
    assert metrics.equals(before[1]) != new_metrics


def test_an_untouched_study_gives_the_same_results_without_working(cohort, tmp_path, monkeypatch):
    study, settings = write_study(tmp_path, cohort.assign(age="050"), SEARCH), {"split.folds": 2}
    first = mammolab.run(study, out=tmp_path / "run", settings=settings)
    with monkeypatch.context() as patched:
        patched.delattr(conduct, "write_outputs")
        again = mammolab.run(study, out=tmp_path / "run", settings=settings)
    assert again.answer == first.answer
    for name, table in first.tables().items():
        pd.testing.assert_frame_equal(again.tables()[name], table, check_exact=True)
    first.report.unlink()
    assert mammolab.run(study, out=tmp_path / "run", settings=settings).report.exists()
    write_study(tmp_path, cohort.assign(age="060"), SEARCH)
    assert set(mammolab.run(study, out=tmp_path / "run", settings=settings).predictions["age"]) == {"060"}


def test_another_study_or_cohort_of_the_same_name_is_refused(rows, tmp_path):
    report = (tmp_path / "run/report.html").read_bytes()
    rows[2:].to_csv("other.csv", index=False)
    with pytest.raises(OutputError, match="differ in their cohort"):
        mammolab.run("study.toml", data={"target": "other.csv"}, out="run")
    with pytest.raises(OutputError, match="differ in their study file"):
        mammolab.run(write_study(tmp_path / "second", rows, SEARCH), data={"target": "cohort.csv"}, out="run")
    assert (tmp_path / "run/report.html").read_bytes() == report
    assert len(mammolab.run("study.toml", data={"target": "other.csv"}, out="run", overwrite=True).splits) == 78


def test_a_study_can_be_moved_or_run_from_its_own_copy(rows, tmp_path, tmp_path_factory):
    moved = shutil.copytree(tmp_path, tmp_path_factory.mktemp("elsewhere") / "moved")
    jobs = [
        mammolab.run(moved / file, out=moved / "run").jobs for file in ("study.toml", "run/study.toml", "study.toml")
    ]
    assert {job for table in jobs for job in table["job"]} == {job.name for job in tmp_path.glob("run/jobs/*/")}


def test_a_model_that_left_the_study_goes_but_a_users_files_stay(rows, tmp_path):
    models = tmp_path / "run/models"
    shutil.copytree(models / "turned/malignancy", models / "turned/backup")
    (models / "turned/malignancy/notes.txt").write_text("mine")
    text = (tmp_path / "study.toml").read_text()
    mammolab.run(write_study(tmp_path, rows, text[: text.index("[strategies.turned]")]), out="run")
    assert [file.name for file in (models / "turned/malignancy").iterdir()] == ["notes.txt"]
    assert mammolab.load_model(models / "turned/backup").description.strategy == "turned"


def test_other_commands_keep_to_their_own_outputs(finished, cohort, tmp_path):
    for command, first, second in (
        (mammolab.evaluate, finished.folder / "predictions.csv", finished.folder / "validation.csv"),
        (mammolab.prepare, cohort[:2], cohort[2:4]),
    ):
        for _ in range(2):
            command(first, out=tmp_path / command.__name__)
        with pytest.raises(OutputError, match="differ in their"):
            command(second, out=tmp_path / command.__name__)
    (mine := tmp_path / "cohort-exclusions.csv").write_text("mine")
    with pytest.raises(OutputError, match="cohort-exclusions.csv exists"):
        mammolab.build_cohort(tmp_path / "prepare/images", out=tmp_path / "cohort.csv")
    assert mine.read_text() == "mine"


def test_a_wholly_new_study_or_cohort_in_the_same_files_is_refused(rows, tmp_path):
    with pytest.raises(OutputError, match="differ in their patients"):
        mammolab.run(write_study(tmp_path, rows.assign(patient="new" + rows["patient"])), out="run")
    renamed = STUDY.replace("tasks.", "tasks.new-").replace("strategies.", "strategies.new-")
    with pytest.raises(OutputError, match="differ in their tasks and strategies"):
        mammolab.run(write_study(tmp_path, rows, renamed), out="run")


def test_a_users_table_with_one_of_our_names_is_never_lost(rows, tmp_path):
    mammolab.run("study.toml", out="run", settings={"evaluation.test": False})
    (tmp_path / "run/predictions.csv").write_text("mine")
    mammolab.run("study.toml", out="run", settings={"evaluation.test": False})
    assert (tmp_path / "run/predictions.csv").read_text() == "mine"
    mammolab.run("study.toml", out="run")
    assert [file.read_text() for file in tmp_path.glob("run/predictions-yours*")] == ["mine"]


def test_it_says_when_an_edit_moves_patients_out_of_the_test(cohort, tmp_path, capfd):
    first = mammolab.run(write_study(tmp_path, cohort), out=tmp_path / "run")
    assert "were test patients" not in capfd.readouterr().err
    second = mammolab.run(tmp_path / "study.toml", out=tmp_path / "run", settings={"seed": 1}, dry_run=True)
    moved = first.splits["patient"][(first.splits["split"] == "test") & (second.splits["split"] != "test")].nunique()
    assert f"{moved} who were test patients" in capfd.readouterr().err


def test_a_prepare_that_read_nothing_does_not_block_the_right_cohort(cohort, tmp_path):
    with pytest.raises(ImageError):
        mammolab.prepare(cohort[:1].assign(path="gone.png"), out=tmp_path)
    assert len(mammolab.prepare(cohort[:1], out=tmp_path).rows) == 1


def test_evaluating_into_a_runs_own_folder_keeps_the_predictions(rows, tmp_path):
    mammolab.evaluate("run/predictions.csv", out="run", overwrite=True)
    assert len(pd.read_csv("run/predictions.csv")) == 48
