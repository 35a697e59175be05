import numpy as np
import pytest
import torch
from support import write_study

from mammolab.settings.errors import TrainingError
from mammolab.settings.study import Compute
from mammolab.settings.study_file import read_study
from mammolab.settings.training import Training
from mammolab.stats.auc import auc
from mammolab.study.planner import plan_study
from mammolab.training import batches, loop
from mammolab.training.order import draw_batches

CPU = Compute(device="cpu")
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")),
    pytest.param("mps", marks=pytest.mark.skipif(not torch.backends.mps.is_available(), reason="no MPS device")),
]


@pytest.fixture
def make_job(tmp_path, cohort):
    def make(store="jobs", **training):
        settings = {f"training.{key}": value for key, value in training.items()}
        study = read_study(write_study(tmp_path, cohort), data={}, settings=settings)
        return plan_study(study, tmp_path / store).fits[1].job

    return make


@pytest.mark.parametrize("device", DEVICES)
def test_it_learns_and_keeps_the_best_epoch(make_job, device):
    job = make_job(epochs=40, precision="float32")
    loop.train(job, Compute(device=device), "")
    outcome = job.outcome()
    best = outcome.history["validation_auc"].max()
    assert best > 0.85
    assert outcome.history["validation_auc"][outcome.best_epoch - 1] == best
    assert auc(np.array(job.validation.classes), outcome.validation_scores) == best


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("optimiser", ["adamw", "sgd", "muon"])
def test_a_resumed_job_gives_the_same_bits(make_job, monkeypatch, optimiser, device):
    whole, broken = (make_job(store, epochs=6, averaging=0.3, optimiser=optimiser) for store in "ab")
    loop.train(whole, Compute(device=device), "")
    learn, epochs = loop.Trainer.learn, []

    def interrupted(self, epoch):
        epochs.append(epoch)
        loss = learn(self, epoch)
        if epochs == [1, 2, 3, 4]:
            raise KeyboardInterrupt
        return loss

    monkeypatch.setattr(loop.Trainer, "learn", interrupted)
    with pytest.raises(KeyboardInterrupt):
        loop.train(broken, Compute(device=device, checkpoint_seconds=0), "")
    assert broken.outcome() is None
    loop.train(broken, Compute(device=device), "")
    assert epochs == [1, 2, 3, 4, 4, 5, 6]
    assert broken.weights.read_bytes() == whole.weights.read_bytes()
    assert list(broken.outcome().history["train_loss"]) == list(whole.outcome().history["train_loss"])


def test_a_damaged_checkpoint_or_result_is_not_used(make_job):
    job = make_job()
    job.folder.mkdir(parents=True)
    (job.folder / "checkpoint.pt").write_bytes(b"PK\x03\x04 cut short")
    loop.train(job, CPU, "")
    assert len(job.outcome().history) == 3
    job.weights.write_bytes(job.weights.read_bytes()[:-4])
    assert not job.has_weights()


def test_early_stopping(make_job):
    job = make_job(epochs=50, patience=2, learning_rate=1e-30)
    loop.train(job, CPU, "")
    assert (job.outcome().best_epoch, len(job.outcome().history)) == (1, 3)


def test_nan_is_an_error(make_job):
    job = make_job(learning_rate=1e30)
    with pytest.raises(TrainingError, match="NaN.*learning_rate"):
        loop.train(job, CPU, "")
    assert job.outcome() is None


@pytest.mark.parametrize("device", DEVICES)
def test_pixels_too_many_for_memory_give_the_same_model(make_job, monkeypatch, device):
    held, streamed = make_job("a"), make_job("b")
    loop.train(held, Compute(device=device), "")
    monkeypatch.setattr(batches, "room_for_data", lambda _: 0)
    loop.train(streamed, Compute(device=device), "")
    assert held.weights.read_bytes() == streamed.weights.read_bytes()


def test_the_callers_torch_is_left_as_found(make_job):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    loop.train(make_job(), Compute(device="cpu", threads=1), "")
    assert torch.equal(state, torch.get_rng_state()) and threads == torch.get_num_threads()


def test_a_balanced_epoch_has_its_usual_length_and_uses_every_rare_row():
    classes = (0,) * 196 + (1,) * 4
    rows = np.concatenate(draw_batches(classes, Training(balance=True), np.random.default_rng(0)))
    assert len(rows) == 200 and list(np.bincount(rows)[196:]) == [25] * 4
    assert len(set(rows)) == 104 and 3 < np.take(classes, rows[:20]).sum() < 17
