import json

import numpy as np
import pytest
from support import SEARCH, write_study

import mammolab

STAGE = {"data": "target", "column": "view", "classes": ["cc", "mlo"], "validation": 0.3}


@pytest.fixture(scope="module")
def folded(_phantoms, tmp_path_factory):
    folder = tmp_path_factory.mktemp("folded")
    settings = {"split.folds": 3, "search.trials": 3, "strategies.plain.pretrain": [STAGE], "training.epochs": 2}
    return mammolab.run(write_study(folder, _phantoms, SEARCH), out=folder / "run", settings=settings)


def test_every_patient_outside_the_test_validates_one_member(folded):
    splits = folded.splits.set_index("id")
    assert (splits.groupby("patient")["fold"].nunique() == (splits.groupby("patient")["split"].first() != "test")).all()
    for _, own in folded.validation.groupby("strategy"):
        assert own.set_index("id")["fold"].to_dict() == splits["fold"].dropna().to_dict()
        for _, fold in own.groupby("fold"):  # each is calibrated on its own rows
            assert fold["score"].mean() == pytest.approx(fold["truth"].mean(), abs=0.03)
    trained = folded.jobs.query("stage == 'target'")
    assert len(trained) == 9 and set(trained["training_rows"] + trained["validation_rows"]) == {splits["fold"].count()}


def test_a_stage_lacks_its_folds_patients_and_the_tests(folded):
    stages = folded.jobs.query("stage != 'target'")
    assert list(stages["fold"]) == [1, 2, 3]
    for stage in stages.itertuples():
        others = folded.splits[folded.splits["fold"].fillna(stage.fold) != stage.fold]
        assert set(folded.stage_splits.query("job == @stage.job")["id"]) == set(others["id"])


def test_the_model_is_the_mean_of_its_members(folded, cohort):
    model = mammolab.load_model(folded.folder / "models/best-auc/malignancy")
    assert len({file.read_bytes() for file in model.weights}) == 3
    own = folded.predictions.query("strategy == 'best-auc'")
    np.testing.assert_allclose(model.predict(cohort).set_index("id")["score"][own["id"]], own["score"], atol=1e-6)
    jobs = folded.jobs.query("strategy == 'best-auc'")["job"]
    raw = np.hstack([json.loads(next(folded.folder.glob(f"jobs/{key}/scores-*.json")).read_text()) for key in jobs])
    members = [one.apply(scores)[:, 1] for one, scores in zip(model.description.readout.members, raw, strict=True)]
    np.testing.assert_allclose(np.sort(np.mean(members, axis=0)), np.sort(own["score"]))


def test_the_methods_say_what_ran(folded):
    page = folded.report.read_text(encoding="utf-8")
    for words in ("dealt into 3 folds", "random search of 3 candidates", "up to 2 epochs", "with seed 0", "PyTorch 2."):
        assert words in page
