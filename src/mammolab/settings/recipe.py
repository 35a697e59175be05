"""Everything about a training job but its rows."""

from typing import Self

from pydantic import model_validator

from mammolab.settings.lesion_cnn import LesionCnn
from mammolab.settings.preprocessing import Preprocessing
from mammolab.settings.record import Record
from mammolab.settings.training import Augmentation, Training


class Recipe(Record):
    network: LesionCnn
    preprocessing: Preprocessing = Preprocessing()
    augmentation: Augmentation = Augmentation()
    training: Training = Training()

    @model_validator(mode="after")
    def _input_is_large_enough(self) -> Self:
        if min(self.preprocessing.shape) < (least := self.network.input_side(1)):
            raise ValueError(f"this network needs preprocessing.size of {least} or more, not {self.preprocessing.size}")
        return self
