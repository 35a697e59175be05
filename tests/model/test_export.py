import json
import sys

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from PIL import Image
from support import write_study

import mammolab
from mammolab.settings.errors import OutputError

TIMM = {
    "strategies": {"turned": {"network": "test_resnet", "weights": "random"}},
    "tasks.malignancy": {"column": "kind", "classes": ["0", "1", "2"]},
}
SHARED = {
    "strategies": {"turned": {"network": "test_vit", "weights": "vit.pth", "freeze": ["*"]}},
    "head": {"after": "blocks.1", "pooling": "log-sum-exp", "average_flips": True},
    "split.folds": 2,
}


@pytest.mark.parametrize("settings", [{"split.folds": 2, "preprocessing.normalisation": "detail"}, TIMM, SHARED])
def test_onnxruntime_gives_the_same_scores_from_the_described_pixels(cohort, tmp_path, monkeypatch, settings):
    monkeypatch.chdir(tmp_path)
    torch.save(timm.create_model("test_vit").state_dict(), "vit.pth")
    cohort["kind"] = cohort.index // 2 % 3
    results = mammolab.run(write_study(tmp_path, cohort), out=tmp_path / "run", settings=settings)
    model = results.folder / "models/turned/malignancy"
    graph, beside = mammolab.export(model, out=tmp_path / "model.onnx")
    guide = json.loads(beside.read_text(encoding="utf-8"))
    prepared = mammolab.prepare(cohort[:5], out=tmp_path / "prepared", settings=guide["input"]["settings"])
    pixels = np.stack([np.array(Image.open(path), np.float32)[None] / 65535 for path in prepared.rows["path"]])
    (scores,) = onnxruntime.InferenceSession(graph).run([guide["output"]["name"]], {guide["input"]["name"]: pixels})
    expected = mammolab.load_model(model).predict(cohort[:5]).filter(regex="^score")
    np.testing.assert_allclose(scores, expected.squeeze(), atol=1e-5)
    assert b"mammolab/" not in graph.read_bytes() and sys.prefix.encode() not in graph.read_bytes()
    with pytest.raises(OutputError, match="--overwrite"):
        mammolab.export(model, out=graph)
