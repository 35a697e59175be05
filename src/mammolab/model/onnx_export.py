"""A model as one ONNX graph: normalisation, members and calibration."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mammolab.files.atomic import write_bytes
from mammolab.model.model import Model
from mammolab.networks.classifier import random_images
from mammolab.settings.errors import ModelError
from mammolab.training.ensemble import Ensemble

try:
    import onnxruntime
    import onnxscript  # noqa: F401
except ImportError:
    raise ModelError('Exporting needs an extra. Install it with: pip install "mammolab[export]"') from None

INPUT, OUTPUT = "pixels", "score"
_TOLERANCE = 1e-4


class _Whole(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        about = model.description
        self.ensemble = Ensemble.load(about.recipe, len(about.task.groups), model.network, model.weights)
        self.calibrations = [(one.slope, torch.tensor(one.offsets)) for one in about.readout.members]

    def forward(self, pixels: Tensor) -> Tensor:
        parts = []
        for own, (slope, offsets) in zip(self.ensemble(pixels).unbind(1), self.calibrations, strict=True):
            logits = torch.cat([torch.zeros_like(own), own], 1) if len(offsets) == 2 else own
            parts.append((slope * logits + offsets).softmax(1))
        scores = torch.stack(parts).mean(0)
        return scores[:, 1] if scores.shape[1] == 2 else scores


def write_onnx(model: Model, file: Path) -> None:
    """It is written only once onnxruntime has given the same scores as torch."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        whole, example, probe = _Whole(model).eval(), *(random_images(model.description.recipe, n) for n in (2, 3))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            batch = ({0: torch.export.Dim("batch")},)
            program = torch.onnx.export(
                whole, (example,), input_names=[INPUT], output_names=[OUTPUT], dynamic_shapes=batch, verbose=False
            )
    except torch.onnx.OnnxExporterError as error:
        raise ModelError(f"torch cannot export this network: {str(error.__cause__ or error)[:300]}") from error
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    content = program.model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    with torch.no_grad():
        gap = np.abs(session.run(None, {INPUT: probe.numpy()})[0] - whole(probe).numpy()).max()
    if not gap <= _TOLERANCE:
        raise ModelError(f"The exported model's scores differ from the original's by {gap:.2g}; nothing was written.")
    write_bytes(file, content)
