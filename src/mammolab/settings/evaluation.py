"""How predictions are judged."""

from typing import Self

from pydantic import Field, model_validator

from mammolab.settings.record import Record
from mammolab.settings.task import Column, Values
from mammolab.settings.threshold import ThresholdRule


class Reader(Record):
    """A column with a person's assessment. Its meaning is never guessed: BI-RADS 0 is no low score."""

    column: Column
    order: Values = ()
    positive: Values = ()
    ignore: Values = ()

    @model_validator(mode="after")
    def _has_a_meaning(self) -> Self:
        if len(self.order) < 2 and not self.positive:
            raise ValueError(
                "give the order of its values, from least to most suspicious, or its positive values, or both"
            )
        if len(set(self.order)) < len(self.order):
            raise ValueError("a value is in the order twice")
        if set(self.ignore) & {*self.order, *self.positive}:
            raise ValueError("a value is both used and ignored")
        return self


class Evaluation(Record):
    test: bool = True
    threshold: ThresholdRule = "f1"
    replicates: int = Field(2000, ge=100, le=100_000)
    subgroups: tuple[Column, ...] | None = None
    reader: Reader | None = None

    @property
    def columns(self) -> list[str]:
        """Those that it needs of the cohort."""
        return [*(self.subgroups or ()), *([self.reader.column] if self.reader else ())]
