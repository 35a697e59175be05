"""A space of lesion CNNs, and drawing valid ones from it. The defaults are the lesion paper's."""

from functools import cached_property
from itertools import product
from random import Random
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from mammolab.settings.lesion_cnn import LesionCnn, Vectorisation
from mammolab.settings.record import Record


def _as_pair(value: Any) -> Any:
    if isinstance(value, list | tuple) and len(value) != 2:
        raise ValueError(f"give one number, or the least and the most as [least, most], not {list(value)}")
    return value if isinstance(value, list | tuple) else (value, value)


def _within(least: int, most: int) -> AfterValidator:
    def check(span: tuple[int, int]) -> tuple[int, int]:
        if span[0] > span[1]:
            raise ValueError(f"{list(span)} is empty; write the least first")
        if span[0] < least or span[1] > most:
            raise ValueError(f"{list(span)} must lie within [{least}, {most}]")
        return span

    return AfterValidator(check)


Span = Annotated[tuple[int, int], BeforeValidator(_as_pair)]
"""The least and the most, both included."""


class LesionSpace(Record):
    layers: Annotated[Span, _within(2, 5)] = (2, 5)
    size: Annotated[Span, _within(16, 2048)] = (78, 612)
    last_map: Annotated[Span, _within(1, 64)] = (1, 10)
    kernels: Annotated[Span, _within(1, 1024)] = (4, 64)
    kernel_sizes: Annotated[Span, _within(1, 31)] = (3, 11)
    pools: Annotated[Span, _within(1, 8)] = (2, 4)
    vectorisation: tuple[Vectorisation, ...] = Field(("flatten", "mean", "max"), min_length=1)
    dense_layers: Annotated[Span, _within(1, 3)] = (1, 3)
    dense: Annotated[Span, _within(1, 8192)] = (5, 200)
    dropout: float = Field(0.25, ge=0, lt=1)
    centred: bool = True

    @model_validator(mode="after")
    def _holds_a_network(self) -> Self:
        if not self._sizes_by_depth:
            raise ValueError(
                "no network with these layers, kernel_sizes, pools and last_map takes a size within "
                f"{list(self.size)}; widen one of them"
            )
        return self

    def draw(self, random: Random) -> tuple[LesionCnn, int]:
        """A network and its input size, which every block divides exactly. Any such pair can come up."""
        layers = _pick(list(self._sizes_by_depth), random)
        sizes = self._sizes_by_depth[layers]
        size = side = _pick(sizes, random, falling=2)
        blocks = []
        for sides in reversed(self._sides[:layers]):
            kernel, pool = _pick([(k, p) for k, p in self._blocks if (side - k + 1) / p in sides], random)
            blocks.append((kernel, pool))
            side = (side - kernel + 1) // pool
        network = LesionCnn(
            kernels=tuple(_pick(_whole(self.kernels), random, falling=1) for _ in blocks),
            kernel_sizes=tuple(kernel for kernel, _ in blocks),
            pools=tuple(pool for _, pool in blocks),
            dropout=self.dropout,
            centred=self.centred,
            vectorisation=_pick(self.vectorisation, random),
            dense=tuple(
                _pick(_whole(self.dense), random, falling=1) for _ in range(_pick(_whole(self.dense_layers), random))
            ),
        )
        return network, size

    @cached_property
    def _blocks(self) -> list[tuple[int, int]]:
        return list(product(_whole(self.kernel_sizes), _whole(self.pools)))

    @cached_property
    def _sides(self) -> list[set[int]]:
        """The sides from which 0, 1, 2, ... blocks lead to a wanted last map."""
        sides = [set(_whole(self.last_map))]
        for _ in range(self.layers[1]):
            grown = (side * pool + kernel - 1 for side in sides[-1] for kernel, pool in self._blocks)
            sides.append({side for side in grown if side <= self.size[1]})
        return sides

    @cached_property
    def _sizes_by_depth(self) -> dict[int, list[int]]:
        found = {layers: sorted(self._sides[layers] & set(_whole(self.size))) for layers in _whole(self.layers)}
        return {layers: sizes for layers, sizes in found.items() if sizes}


def _whole(span: tuple[int, int]) -> range:
    return range(span[0], span[1] + 1)


def _pick(values: Any, random: Random, *, falling: int = 0) -> Any:
    """With odds of 1 / value ** `falling`, so that the costly values do not take nearly all of a search's time."""
    return random.choices(values, [value**-falling for value in values] if falling else None)[0]
