"""How a network's features become a score."""

from typing import Literal

from mammolab.settings.record import Record


class Head(Record):
    after: str = ""
    """The last layer that is kept. Without one, the network is whole and has its own head."""
    pooling: Literal["mean", "log-sum-exp"] = "mean"
    average_flips: bool = False
