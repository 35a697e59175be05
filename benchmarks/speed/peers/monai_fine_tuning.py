"""FOLDER EPOCHS PRECISION: as MONAI's classification tutorials do it, with a CacheDataset filled on all cores."""

import copy
import csv
import os
import sys

import timm
import torch
from monai import transforms
from monai.data import CacheDataset, ThreadDataLoader
from monai.metrics import compute_roc_auc

folder, epochs, fast = sys.argv[1], int(sys.argv[2]), sys.argv[3] == "bfloat16"
with open(f"{folder}/outcomes.csv") as table:  # noqa: PTH123
    rows = list(csv.DictReader(table))
fixed = [
    transforms.LoadImaged("image", reader="PydicomReader", ensure_channel_first=True),
    transforms.ScaleIntensityd("image"),
    transforms.CropForegroundd("image", "image"),
    transforms.Resized("image", (224, 224)),
    transforms.EnsureTyped("image", track_meta=False),
]
random = [
    transforms.RandRotated("image", range_x=0.26, prob=1),
    transforms.RandFlipd("image", prob=0.5, spatial_axis=0),
    transforms.RandFlipd("image", prob=0.5, spatial_axis=1),
    transforms.RandZoomd("image", prob=1, min_zoom=0.9, max_zoom=1.1),
]


def loader(split):
    data = [
        {"image": f"{folder}/dicom/{row['patient']}.dcm", "label": float(row["label"] == "malignant")}
        for row in rows
        if row["split"] == split
    ]
    steps = transforms.Compose(fixed + random * (split == "train"))
    cached = CacheDataset(data, steps, num_workers=os.cpu_count(), progress=False, copy_cache=False)
    return ThreadDataLoader(cached, batch_size=16, shuffle=split == "train")


def logits_and_labels(batch):
    images = torch.as_tensor(batch["image"]).as_subclass(torch.Tensor).expand(-1, 3, -1, -1)
    with torch.autocast("cpu", torch.bfloat16, enabled=fast):
        return network(((images - 0.45) / 0.226).contiguous(memory_format=layout))[:, 0].float(), batch["label"].float()


def auc(batches):
    network.eval()
    with torch.no_grad():
        return compute_roc_auc(*map(torch.cat, zip(*map(logits_and_labels, batches), strict=True)))


training, validation, test = map(loader, ("train", "validation", "test"))
layout = torch.channels_last if fast else torch.contiguous_format
network = timm.create_model("resnet18", pretrained=True, num_classes=1).to(memory_format=layout)
optimiser, best = torch.optim.AdamW(network.parameters(), 3e-4, fused=True), -1
for _ in range(epochs):
    network.train()
    for batch in training:
        torch.nn.functional.binary_cross_entropy_with_logits(*logits_and_labels(batch)).backward()
        optimiser.step()
        optimiser.zero_grad()
    if (value := auc(validation)) > best:
        best, state = value, copy.deepcopy(network.state_dict())
network.load_state_dict(state)
print(auc(test))
