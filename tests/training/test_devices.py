"""What makes a GPU fast: nothing within an epoch waits for it, and little is sent to it."""

from contextlib import nullcontext

import pytest
import torch
from support import write_study
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mammolab.settings.study import Compute
from mammolab.settings.study_file import read_study
from mammolab.study.planner import plan_study
from mammolab.training import batches, loop
from mammolab.training.device import computing_on

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
EVERYTHING = {
    "augmentation": {"shift": 0.1, "zoom": 0.1, "contrast": 0.5, "sharpness": 0.5, "noise": 0.01},
    "training.averaging": 0.5,
    "training.batch_size": 5,
    "preprocessing.normalisation": "detail",
}
NETWORKS = [{}, {"strategies.turned.network": "test_resnet", "strategies.turned.weights": "random"}]


@pytest.fixture
def make_job(tmp_path, cohort):
    def make(settings, store="jobs"):
        study = read_study(write_study(tmp_path, cohort), data={}, settings=EVERYTHING | settings)
        return plan_study(study, tmp_path / store).fits[1].job

    return make


class Transfers(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        devices = {one.device.type for one in tree_leaves((args, result)) if torch.is_tensor(one) and one.ndim}
        self.count += len(devices) > 1
        return result


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("fits", [True, False])
def test_an_epoch_reads_nothing_back_and_sends_only_what_it_must(make_job, monkeypatch, network, fits):
    """The meta device holds no values, so reading one is an error. It has no autocast and no fused optimiser."""
    job = make_job(network)
    monkeypatch.setattr(loop, "autocast", lambda *_: nullcontext())
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(loop.Optimiser, "step", lambda *_: None)
    monkeypatch.setattr(batches, "room_for_data", lambda _: fits * 1e9)
    trainer = loop.Trainer(job, torch.device("meta"))
    with Transfers() as transfers:
        trainer.learn(1)
    steps = -(-len(job.training.classes) // 5)
    assert steps > 3 and transfers.count == (3 if fits else 2 + steps)


@needs_cuda
@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("cuda_graphs", [False, True])
def test_an_epoch_on_a_gpu_never_synchronises(make_job, network, cuda_graphs):
    with computing_on(Compute(device="cuda")) as device:
        trainer = loop.Trainer(make_job(network), device, cuda_graphs=cuda_graphs)
        for epoch in range(1, 5):  # capturing a graph does
            trainer.learn(epoch)
        torch.cuda.set_sync_debug_mode("error")
        try:
            loss = trainer.learn(5)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@needs_cuda
@pytest.mark.parametrize("network", NETWORKS)
def test_cuda_graphs_change_no_score(make_job, network):
    plain, replayed = (make_job(network | {"training.epochs": 6}, store) for store in "ab")
    loop.train(plain, Compute(device="cuda"), "")
    loop.train(replayed, Compute(device="cuda", cuda_graphs=True), "")
    assert replayed.outcome().validation_scores == pytest.approx(plain.outcome().validation_scores, abs=1e-3)
