"""Everything about a training job but its rows and its starting weights."""

from typing import Annotated, Self

from pydantic import Discriminator, Tag, model_validator

from mammolab.settings.head import Head
from mammolab.settings.lesion_cnn import LesionCnn
from mammolab.settings.preprocessing import Preprocessing
from mammolab.settings.record import Record
from mammolab.settings.training import Augmentation, Training

# The tags are in brackets so that error messages leave them out.
Network = Annotated[
    Annotated[str, Tag("[name]")] | Annotated[LesionCnn, Tag("[table]")],
    Discriminator(lambda value: "[name]" if isinstance(value, str) else "[table]"),
]


def is_users_own(network: object) -> bool:
    """Named as module:function."""
    return isinstance(network, str) and ":" in network


class Recipe(Record):
    network: Network
    freeze: tuple[str, ...] = ()
    head: Head = Head()
    preprocessing: Preprocessing = Preprocessing()
    augmentation: Augmentation = Augmentation()
    training: Training = Training()

    @model_validator(mode="after")
    def _input_is_large_enough(self) -> Self:
        least = self.network.input_side(1) if isinstance(self.network, LesionCnn) else 0
        if min(self.preprocessing.shape) < least:
            raise ValueError(f"this network needs preprocessing.size of {least} or more, not {self.preprocessing.size}")
        return self

    @model_validator(mode="after")
    def _head_suits_the_network(self) -> Self:
        if self.head.pooling != Head().pooling and not self.head.after:
            raise ValueError("head.pooling needs head.after, the last layer to keep; a whole network has its own")
        if self.training.head_epochs and not self.head.after:
            raise ValueError("training.head_epochs needs head.after, the last layer to keep")
        return self
