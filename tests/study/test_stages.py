import shutil

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import timm
import torch
from PIL import Image
from support import DATA, needs_data, write_phantoms, write_study

import mammolab
from mammolab.settings.errors import MammolabError, ModelError, TableError, TrainingError
from mammolab.training import loop

STAGE = {"data": "source", "classes": ["benign", "malignant"], "validation": 0.3}


@pytest.fixture(scope="module")
def _others(tmp_path_factory):
    return write_phantoms(tmp_path_factory.mktemp("others"), 20, seed=1, prefix="OTHER")


@pytest.fixture
def run(tmp_path, cohort, _others):
    def run(settings=None, source=_others, target=cohort, stages=(STAGE,), **options):
        source.to_csv(tmp_path / "source.csv", index=False)
        data = {"source": tmp_path / "source.csv"} if stages else {}
        settings = {"strategies.turned.pretrain": [dict(stage) for stage in stages]} | (settings or {})
        return mammolab.run(
            write_study(tmp_path, target), data=data, settings=settings, out=tmp_path / "run", **options
        )

    return run


def weights(results, **place):
    (key,) = set(results.jobs.query(" and ".join(f"{name} == {value!r}" for name, value in place.items()))["job"])
    return safetensors.torch.load_file(results.folder / "jobs" / key / "weights.safetensors")


def test_a_chain_is_trained_once_for_all_runs_and_hands_on_its_weights(run, monkeypatch):
    trained, train = [], loop.train
    monkeypatch.setattr(loop, "train", lambda job, *rest: (trained.append(job.key), train(job, *rest)))
    second = {"data": "source", "column": "view", "classes": ["cc", "mlo"], "preprocessing": {"margin": 1}}
    results = run({"split.runs": 2, "strategies.turned.freeze": ["conv1"]}, stages=[STAGE, second])
    assert len(trained) == len(set(trained)) == 2 + 2 * 2
    assert list(results.history["stage"].unique()) == ["1-source", "2-source", "target"]
    stage, final = weights(results, stage="2-source"), weights(results, strategy="turned", stage="target", run=1)
    assert torch.equal(stage["body.conv1.weight"], final["body.conv1.weight"])
    assert not torch.equal(stage["body.conv2.weight"], final["body.conv2.weight"])


def test_a_stage_cohort_that_contains_the_target_loses_its_held_out_patients(run, cohort, _others):
    results = run({"split.runs": 3}, source=pd.concat([cohort, _others]), dry_run=True)
    for stage in results.jobs.query("stage != 'target'").itertuples():
        split = results.splits[results.splits["run"] == stage.run]
        held_out = set(split.loc[split["split"] != "train", "patient"])
        used = set(results.stage_splits.loc[results.stage_splits["job"] == stage.job, "patient"])
        assert not used & held_out and len(used) == 60 - len(held_out) == 60 - stage.held_out_patients
        assert set(results.exclusions.loc[results.exclusions["run"] == stage.run, "patient"]) == held_out


def test_one_renamed_mirrored_film_takes_its_whole_patient_out_of_the_stage(run, cohort, _others, tmp_path):
    Image.open(cohort["path"][0]).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(tmp_path / "copy.jpg", quality=85)
    source = _others.assign(path=[tmp_path / "copy.jpg", *_others["path"][1:]])
    results = run(source=source, target=cohort.assign(split=["test"] * 20 + ["train"] * 60), dry_run=True)
    assert list(results.exclusions["patient"]) == ["OTHER000"] * 2


def test_a_film_that_the_target_leaves_out_still_links_its_patient(run, cohort, _others):
    target = cohort.assign(split=["test"] * 20 + ["train"] * 60)
    target.loc[2, "label"] = "negative"
    source = _others.assign(path=[target["path"][2], *_others["path"][1:]])
    settings = {"exclude.negatives_of_recalled_patients": True, "tasks.malignancy.negative": ["benign", "negative"]}
    assert "OTHER000" not in set(run(settings, source=source, target=target, dry_run=True).stage_splits["patient"])


@needs_data
def test_the_three_women_with_two_names(run, tmp_path):
    target = pd.read_csv(DATA / "cbis-mass/images.csv")
    twins = target["patient"].isin(["P_01564", "P_00334", "P_00417"])
    target = target[twins | (target.index < 60)].assign(path=lambda rows: f"{DATA}/cbis-mass/" + rows["path"])
    target["split"] = np.where(twins[target.index], "test", "train")
    source = mammolab.build_cohort(DATA / "mini-ddsm", out=tmp_path / "mini.csv").rows
    source["label"] = np.where(source["view"] == "CC", "benign", "malignant")
    settings = {"tasks.malignancy.negative": ["negative", "recalled-benign"]}
    results = run(settings, source=source, target=target, dry_run=True)
    assert results.exclusions["patient"].value_counts().to_dict() == {"C_0001": 4, "C_0029": 4, "C_0033": 4}


def test_equal_ids_need_a_source_unless_an_image_settles_it(run, cohort, _others):
    namesakes = _others.assign(patient=cohort["patient"][:40])
    with pytest.raises(TableError, match="both have patients secret000.*source column"):
        run(source=namesakes, dry_run=True)
    assert run(source=namesakes.assign(source="b"), target=cohort.assign(source="a"), dry_run=True).exclusions.empty
    same = run(source=namesakes.assign(source="a"), target=cohort.assign(source="a"), dry_run=True).exclusions
    settled = run(source=pd.concat([namesakes, cohort[:1]]), dry_run=True).exclusions
    assert len(same) > 0 and len(settled) > 0


def test_predict_knows_a_stages_patients_even_by_another_name(run, _others, tmp_path):
    model = mammolab.load_model(run().folder / "models/turned/malignancy")
    renamed = _others[:1].assign(patient="new", path=shutil.copy(_others["path"][0], tmp_path / "renamed.png"))
    assert list(model.predict(pd.concat([renamed, _others[2:3]]))["seen"]) == ["yes", "yes"]


def test_an_earlier_model_is_not_tested_on_whom_it_has_seen(run, finished, cohort):
    settings = {"strategies.turned.weights": str(finished.folder / "models/plain/malignancy"), "seed": 1}
    tested = run(settings, stages=()).predictions.groupby("strategy")["patient"].agg(set)
    unseen = set(finished.splits.query("split == 'test'")["patient"])
    assert tested["turned"] == tested["plain"] & unseen != tested["plain"]
    swapped = cohort.assign(split=np.where(finished.splits["split"] == "validation", "test", "train"))
    with pytest.raises(MammolabError, match="has seen every test patient"):
        run(settings, target=swapped, stages=())


def test_a_failed_stage_costs_only_its_own_strategy(run, tmp_path):
    with pytest.raises(TrainingError, match="turned, malignancy, run 1: its stage failed"):
        run(stages=[STAGE | {"training": {"learning_rate": 1e30}}])
    assert (tmp_path / "run/models/plain/malignancy").is_dir() and not (tmp_path / "run/models/turned").exists()


@pytest.fixture
def resnet(tmp_path):
    torch.manual_seed(0)
    torch.save(timm.create_model("test_resnet").state_dict(), tmp_path / "resnet.pth")
    return {"strategies.plain": {"network": "test_resnet"}, "weights.test_resnet": str(tmp_path / "resnet.pth")}


def test_frozen_layers_are_computed_once_for_the_same_result(run, resnet, tmp_path, monkeypatch):
    settings = resnet | {"strategies.plain.freeze": ["conv1", "bn1", "layer1"], "training.precision": "float32"}
    settings |= {
        "training.batch_norm": "fixed",
        "training.optimiser": "sgd",
        "preprocessing.normalisation": "mean-image",
    }
    depths, measure = [], loop.stored_depth
    monkeypatch.setattr(loop, "stored_depth", lambda *given: depths.append(measure(*given)) or depths[-1])
    once = weights(results := run(settings, stages=()), strategy="plain")
    assert depths[0] > 3
    start = torch.load(tmp_path / "resnet.pth")
    unchanged = {name for name, value in start.items() if torch.equal(value, once[f"body.{name}"])}
    assert unchanged >= {name for name in start if name.startswith(("conv1", "bn1", "layer1")) or "running" in name}
    assert "layer2.0.bn2.weight" not in unchanged
    training = pd.read_csv(tmp_path / "cohort.csv")[results.splits["split"] == "train"]
    prepared = mammolab.prepare(training, size=32, out=tmp_path / "prepared").rows["path"]
    np.testing.assert_allclose(
        once["normalisation.centre"][0], np.mean([mammolab.read_image(path) for path in prepared], 0), atol=1e-5
    )

    shutil.rmtree(results.folder)
    monkeypatch.setattr(loop, "stored_depth", lambda *_: 0)
    torch.testing.assert_close(weights(run(settings, stages=()), strategy="plain"), once)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"strategies.plain.freeze": ["layer9"]}, r'strategies.plain: .*no layer "layer9".*conv1, bn1, layer1, layer2'),
        (
            {"strategies.plain.network": "resnet18", "weights": {}, "strategies.plain.weights": "gone.pth"},
            "do not exist",
        ),
        ({"strategies.plain.network": "resnet81", "weights": {}}, "no network .*Close names: resnet18"),
        ({"strategies.turned.weights": "RESNET"}, "strategies.turned: The weights .* do not fit"),
        ({"strategies.turned.pretrain.0.data": "density"}, "no cohort is named density; pass --data density="),
        ({"strategies.turned.pretrain.0.classes": ["benign", "cancer"]}, 'source.csv, row 4: label "malignant"'),
        ({"strategies.turned.pretrain.0.preprocessing.size": 64}, "stage before do not fit"),
        ({"split.runs": 25, "split.test": "k-fold"}, "has 20 patients, fewer than the 25 runs"),
    ],
)
def test_what_cannot_work_is_refused_before_training(run, resnet, tmp_path, settings, message):
    settings = {key: resnet["weights.test_resnet"] if value == "RESNET" else value for key, value in settings.items()}
    with pytest.raises(MammolabError, match=message):
        run(resnet | settings)
    assert not (tmp_path / "run").exists()


OWN = """
from torch import nn

def small(outputs):
    return nn.Sequential(nn.Conv2d(3, {0}, 3), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear({0}, outputs))
"""


def test_a_users_own_network(run, cohort, tmp_path, monkeypatch):
    (tmp_path / "own_networks.py").write_text(OWN.format(4))
    results = run({"strategies.turned.network": "own_networks:small"})
    folder = results.folder / "models/turned/malignancy"
    with pytest.raises(ModelError, match="network=function"):
        mammolab.load_model(folder)
    monkeypatch.chdir(tmp_path)
    scores = mammolab.predict(folder, cohort, network="own_networks:small", out="p.csv").set_index("id")["score"]
    own = results.predictions.query("strategy == 'turned'")
    np.testing.assert_allclose(scores[own["id"]], own["score"], atol=1e-6)
    (tmp_path / "own_networks.py").write_text(OWN.format(16))
    again = run({"strategies.turned.network": "own_networks:small"}, dry_run=True).jobs
    assert list(again["state"] + " " + again["strategy"]) == ["to do turned", "done plain", "to do turned"]
