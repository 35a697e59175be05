"""On a GPU: the lesion paper's 4,000 epochs, and AlexNet and ResNet-152 beside a plain DataLoader script."""

import tomllib

import pandas as pd
import tomli_w
import torch
from bench import beside

import mammolab


def rows(bench):
    if not torch.cuda.is_available():
        yield {"Not measured": "There is no CUDA device."}
        return
    yield from measured(bench, bench.data / "cbis-mass", "cuda", lesion_epochs=4000, epochs=50)


def measured(bench, data, device, lesion_epochs, epochs):
    lesion = tomllib.loads(mammolab.init("paper-lesion-cnn"))
    lesion["data"], lesion["training"]["epochs"] = {"target": str(data / "lesions.csv")}, lesion_epochs
    del lesion["strategies"]["model-2"]
    seconds, aucs = zip(*(_run(bench, lesion, device, graphs) for graphs in (False, True)), strict=True)
    cells = (f"{one:.0f} s, test AUC {auc:.3f}" for one, auc in zip(seconds, aucs, strict=True))
    yield _row(f"Model 1, {lesion_epochs:,} epochs", *cells, "")
    for network, size in (("alexnet", 227), ("resnet152", 224)):
        study = {
            "data": {"target": str(data / "images.csv")},
            "tasks": lesion["tasks"],
            "preprocessing": {"size": size, "region": "image", "stretch": True},
            "augmentation": {"flips": True},
            "training": {"epochs": epochs, "batch_size": 50, "optimiser": "sgd", "learning_rate": 1e-3},
            "strategies": {network: {"network": network, "weights": "random"}},
        }
        plain, replayed = (_run(bench, study, device, graphs)[0] for graphs in (False, True))
        theirs = bench.peer("torch_loader.py", bench.work / "run/splits.csv", network, size, epochs, device).seconds
        yield _row(f"{network}, {epochs} epochs", f"{plain:.0f} s", f"{replayed:.0f} s", beside(theirs, plain))


def _run(bench, study, device, cuda_graphs):
    if (out := bench.work / "run").exists():
        out.rename(bench.new_folder() / "earlier")
    file = bench.work / "study.toml"
    file.write_text(tomli_w.dumps(study | {"compute": {"device": device, "cuda_graphs": cuda_graphs}}))
    bench.empty_the_cache()
    seconds = bench.mammolab("run", file, "--out", out).seconds
    return seconds, pd.read_csv(out / "metrics.csv").query("metric == 'auc'")["value"].iloc[0]


def _row(*cells):
    return dict(zip(("Work", "mammolab", "With CUDA graphs", "Plain PyTorch"), cells, strict=True))
