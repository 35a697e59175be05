"""WEIGHTS FOLDER OUT: ResNet-18's scores, with a DataLoader that decodes on all cores."""

import os
import sys
from pathlib import Path

import safetensors.torch
import timm
import torch
from plain_dicom import prepared
from torch.utils.data import DataLoader

weights, folder, out = sys.argv[1:]
files = sorted(Path(folder).glob("*.dcm"))


def batch_of(paths):
    return torch.stack([torch.from_numpy(prepared(path, (224, 224))[0] / 65535).float()[None] for path in paths])


network, state = timm.create_model("resnet18", num_classes=1), safetensors.torch.load_file(weights)
network.load_state_dict({name.removeprefix("body."): one for name, one in state.items() if name.startswith("body.")})
network.eval().to(memory_format=torch.channels_last)
scores = []
with torch.inference_mode():
    for images in DataLoader(files, 16, num_workers=os.cpu_count(), collate_fn=batch_of):
        images = (images - state["normalisation.centre"]) / state["normalisation.spread"]
        scores += network(images.contiguous(memory_format=torch.channels_last)).sigmoid()[:, 0].tolist()
Path(out).write_text("".join(f"{file},{score}\n" for file, score in zip(files, scores, strict=True)))
