import numpy as np
import pytest
import timm
import torch
from support import write_study

import mammolab
from mammolab.training import ensemble, loop, stored_outputs


@pytest.fixture
def run(tmp_path, cohort):
    torch.manual_seed(0)
    torch.save(timm.create_model("test_resnet").state_dict(), tmp_path / "resnet.pth")
    strategy = {"network": "test_resnet", "weights": str(tmp_path / "resnet.pth"), "freeze": ["*"]}
    settings = {
        "head": {"after": "layer1", "pooling": "log-sum-exp", "average_flips": True},
        "split.folds": 2,
        "training.precision": "float32",
    }

    def run(out, flips=True, more=None):
        changed = {"strategies": {"frozen": dict(strategy)}} | settings | {"augmentation.flips": flips} | (more or {})
        return mammolab.run(write_study(tmp_path, cohort), out=tmp_path / out, settings=changed)

    return run


def count_calls(monkeypatch, module):
    rows, compute = [], module.front_output
    monkeypatch.setattr(module, "front_output", lambda *given: rows.append(len(given[2])) or compute(*given))
    return rows


def test_each_flip_of_an_image_goes_through_frozen_layers_once_for_all_folds(run, cohort, monkeypatch):
    computed = count_calls(monkeypatch, stored_outputs)
    results = run("run")
    assert sum(computed) == 4 * len(results.validation)
    assert not (results.folder / "jobs/frozen").exists()

    computed = count_calls(monkeypatch, ensemble)
    predicted = mammolab.load_model(results.folder / "models/frozen/malignancy").predict(cohort).set_index("id")
    assert sum(computed) == 4 * len(cohort)
    np.testing.assert_allclose(predicted["score"][results.predictions["id"]], results.predictions["score"], atol=1e-6)


def test_storing_changes_no_score(run, monkeypatch):
    stored = run("stored", flips=False)
    monkeypatch.setattr(loop, "stored_depth", lambda *_: 0)
    monkeypatch.setattr(ensemble, "frozen_depth", lambda *_: 0)
    plain = run("plain", flips=False)
    for table in ("validation", "predictions"):
        np.testing.assert_allclose(getattr(stored, table)["score"], getattr(plain, table)["score"], atol=1e-4)


def test_neither_does_a_lack_of_memory_and_disk(run, monkeypatch, capfd):
    roomy = run("roomy")
    monkeypatch.setattr(stored_outputs, "room_for_data", lambda _: 0)
    monkeypatch.setattr(stored_outputs, "_BYTES_LEFT_FREE", 1 << 60)
    assert list(run("cramped").validation["score"]) == list(roomy.validation["score"])
    assert "computed each epoch" in capfd.readouterr().err


def test_the_head_learns_alone_before_the_network_does(run):
    # At this rate the one ordinary epoch changes nothing.
    settings = {"strategies.frozen.freeze": [], "training.epochs": 1, "training.learning_rate": 1e-12}
    without, started = (run(f"run-{count}", more=settings | {"training.head_epochs": count}) for count in (0, 30))
    assert started.history["validation_auc"].min() > 0.8 > without.history["validation_auc"].mean()
