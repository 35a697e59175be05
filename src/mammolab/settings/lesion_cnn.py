"""The lesion paper's family of small networks, as data."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from mammolab.settings.record import Record

Vectorisation = Literal["flatten", "mean", "max"]


class LesionCnn(Record):
    kernels: tuple[Annotated[int, Field(ge=1, le=1024)], ...] = Field(min_length=2, max_length=5)
    kernel_sizes: tuple[Annotated[int, Field(ge=1, le=31)], ...]
    pools: tuple[Annotated[int, Field(ge=1, le=8)], ...]
    dropout: float = Field(0.25, ge=0, lt=1)
    vectorisation: Vectorisation = "flatten"
    dense: tuple[Annotated[int, Field(ge=1, le=8192)], ...] = Field(min_length=1, max_length=3)
    centred: bool = False

    @model_validator(mode="after")
    def _one_entry_a_block(self) -> Self:
        lengths = len(self.kernels), len(self.kernel_sizes), len(self.pools)
        if len(set(lengths)) > 1:
            raise ValueError(f"kernels, kernel_sizes and pools need one entry a block, but have {lengths}")
        return self

    def last_map(self, side: int) -> int:
        """The side of the last feature map, for an input of this side."""
        for size, pool in zip(self.kernel_sizes, self.pools, strict=True):
            side = (side - size + 1) // pool
        return side

    def input_side(self, last_map: int) -> int:
        """The smallest input that gives a last feature map of this side."""
        for size, pool in zip(self.kernel_sizes[::-1], self.pools[::-1], strict=True):
            last_map = last_map * pool + size - 1
        return last_map

    def operations(self, channels: int, shape: tuple[int, int], outputs: int) -> int:
        """The multiplications and additions of a forward pass."""
        (rows, columns), products = shape, 0
        for kernels, size, pool in zip(self.kernels, self.kernel_sizes, self.pools, strict=True):
            rows, columns = rows - size + 1, columns - size + 1
            products += rows * columns * size * size * channels * kernels
            rows, columns, channels = rows // pool, columns // pool, kernels
        widths = channels * (rows * columns if self.vectorisation == "flatten" else 1), *self.dense, outputs
        return 2 * (products + sum(a * b for a, b in pairwise(widths)))
