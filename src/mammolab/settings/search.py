"""What a search draws its candidates from, and how it thins them out."""

import json
import math
from random import Random
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from mammolab.settings.errors import did_you_mean
from mammolab.settings.head import Head
from mammolab.settings.lesion_space import LesionSpace
from mammolab.settings.preprocessing import Preprocessing
from mammolab.settings.record import Record
from mammolab.settings.training import Augmentation, Training

MOST_TRIALS = 10_000
SIZE = "preprocessing.size"

_TABLES: dict[str, type[Record]] = {
    "head": Head,
    "preprocessing": Preprocessing,
    "augmentation": Augmentation,
    "training": Training,
}
_KEYS = ["network", "freeze", *(f"{name}.{key}" for name, table in _TABLES.items() for key in table.model_fields)]
_FIXED = {
    "training.epochs": "the rungs set it",
    "preprocessing.views": "candidates must score the same rows",
    "preprocessing.region": "candidates must score the same rows",
}


def is_whole_number(key: str) -> bool:
    table, _, name = key.partition(".")
    return key == SIZE or (table in _TABLES and _TABLES[table].model_fields[name].annotation is int)


class Range(Record):
    """Drawn evenly on a logarithmic scale, or on a plain one if it starts at 0."""

    low: float = Field(ge=0)
    high: float

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"the range from {self.low:g} to {self.high:g} is empty")
        return self

    def draw(self, random: Random, *, whole: bool) -> float:
        share = random.random()
        value = self.low * (self.high / self.low) ** share if self.low else self.high * share
        return round(value) if whole else min(max(float(f"{value:.3g}"), self.low), self.high)


class Search(Record):
    trials: int = Field(260, ge=1, le=MOST_TRIALS)
    rungs: tuple[int, ...] = (3, 12)
    promote: float = Field(0.125, gt=0, le=1)
    budget: float = Field(0, ge=0)
    network: LesionSpace = LesionSpace()
    choices: dict[str, Range | tuple[Any, ...]] = {}

    @field_validator("rungs")
    @classmethod
    def _rungs_grow(cls, rungs: tuple[int, ...]) -> tuple[int, ...]:
        if any(later <= earlier for earlier, later in zip((0, *rungs), rungs, strict=False)):
            raise ValueError(f"each rung needs more epochs than the one before, but they are {list(rungs)}")
        return rungs

    @field_validator("choices", mode="before")
    @classmethod
    def _choices_are_settings(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        # TOML makes a table of a dotted key that is not in quotes.
        choices: dict[str, Any] = {}
        for name, value in given.items():
            nested = name in _TABLES and isinstance(value, dict)
            choices |= {f"{name}.{key}": inner for key, inner in value.items()} if nested else {name: value}
        for key, values in choices.items():
            if key in _FIXED:
                raise ValueError(f"{key} cannot be searched: {_FIXED[key]}")
            if key not in _KEYS:
                raise ValueError(f'"{key}" is no setting that can be searched.{did_you_mean(key, _KEYS)}')
            if isinstance(values, dict):
                if key.startswith("preprocessing.") and key != SIZE:
                    raise ValueError(f"{key} needs a list, since the images are prepared anew for each value")
                choices[key] = Range.model_validate(values)
            elif isinstance(values, list | tuple) and values:
                # As a file would give them, whatever NumPy types a notebook used.
                choices[key] = json.loads(json.dumps(values, default=lambda value: value.tolist()))
            else:
                raise ValueError(f"{key} needs a list of one or more values, or {{ low = ..., high = ... }}")
        return choices

    def overridden_by(self, other: Self) -> Self:
        space = LesionSpace(**self.network.model_dump() | other.network.model_dump(exclude_unset=True))
        return super().overridden_by(other).model_copy(update={"network": space})

    def epochs_by_rung(self, full: int) -> list[int]:
        return [*(epochs for epochs in self.rungs if epochs < full), full]

    def places_after(self, entrants: int, rules: int) -> int:
        """How many of a rung's candidates go on."""
        return max(math.ceil(entrants * self.promote - 1e-9), rules)
