"""A network with the normalisation of its input, so that the two are saved and used together."""

import torch
from torch import Tensor, nn

from mammolab.networks.lesion_cnn import lesion_cnn
from mammolab.networks.normalisation import normalisation
from mammolab.settings.lesion_cnn import LesionCnn
from mammolab.settings.preprocessing import Preprocessing


class Classifier(nn.Module):
    """Maps (batch, views, rows, columns) in 0–1 to logits: one for two classes, else one a class."""

    def __init__(self, network: LesionCnn, preprocessing: Preprocessing, classes: int) -> None:
        super().__init__()
        self.normalisation = normalisation(preprocessing)
        outputs = 1 if classes == 2 else classes
        self.body = lesion_cnn(network, channels=1, shape=preprocessing.shape, outputs=outputs)

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):  # bfloat16 would round faint detail away
            images = self.normalisation(images)
        return self.body(images).float()


def probabilities(logits: Tensor) -> Tensor:
    """(batch, classes), in double precision so that confident scores do not tie at 1."""
    logits = logits.cpu().double()
    return (torch.cat([torch.zeros_like(logits), logits], 1) if logits.shape[1] == 1 else logits).softmax(1)
