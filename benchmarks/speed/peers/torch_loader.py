"""SPLITS NETWORK SIZE EPOCHS DEVICE: a usual training script, with the settings of PyTorch's tuning guide."""

import os
import sys

import pandas as pd
import torch
import torchvision
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.transforms import v2

splits, name, size, epochs, device = sys.argv[1:]
rows = pd.read_csv(splits)
torch.backends.cudnn.benchmark = True


def loader(split):
    flips = [v2.RandomHorizontalFlip(), v2.RandomVerticalFlip()] * (split == "train")
    steps = v2.Compose([v2.Resize([int(size)] * 2), v2.ToImage(), *flips])

    def batch_of(cases):
        images = torch.stack([steps(Image.open(path).convert("L")) for path, _ in cases])
        return images, torch.tensor([label == "malignant" for _, label in cases]).float()

    cases = rows.loc[rows["split"] == split, ["path", "label"]].to_numpy().tolist()
    options = {"num_workers": os.cpu_count(), "pin_memory": device == "cuda", "persistent_workers": True}
    return DataLoader(cases, 50, shuffle=split == "train", collate_fn=batch_of, **options)


def loss_of(images, truth):
    images = (images.to(device, non_blocking=True).expand(-1, 3, -1, -1) / 255 - 0.45) / 0.226
    with torch.autocast(device, torch.bfloat16):
        logits = network(images.contiguous(memory_format=torch.channels_last))[:, 0].float()
    return torch.nn.functional.binary_cross_entropy_with_logits(logits, truth.to(device, non_blocking=True))


training, validation = loader("train"), loader("validation")
network = torchvision.models.get_model(name, num_classes=1).to(device, memory_format=torch.channels_last)
optimiser = torch.optim.SGD(network.parameters(), 1e-3, 0.9, fused=True)
for _ in range(int(epochs)):
    network.train()
    for batch in training:
        loss_of(*batch).backward()
        optimiser.step()
        optimiser.zero_grad()
    network.eval()
    with torch.no_grad():
        print(sum(loss_of(*batch) for batch in validation).item())
