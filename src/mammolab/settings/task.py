"""What a network is asked to tell apart."""

from collections import Counter
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from mammolab.settings.record import Record


def _as_values(values: Any) -> Any:
    listed = values if isinstance(values, list | tuple) else [values]
    return tuple(str(value).strip().lower() for value in listed)


Values = Annotated[tuple[str, ...], BeforeValidator(_as_values)]
Column = Annotated[str, BeforeValidator(lambda name: str(name).strip().lower())]


class Task(Record):
    column: Column = "label"
    negative: Values = ()
    positive: Values = ()
    classes: Values = ()
    ignore: Values = ()

    @model_validator(mode="after")
    def _classes_are_clear(self) -> Self:
        two_sided = bool(self.negative and self.positive and not self.classes)
        listed = len(self.classes) >= 2 and not (self.negative or self.positive)
        if not (two_sided or listed):
            raise ValueError("give either both negative and positive, or two or more classes")
        for value, count in Counter(self.named).items():
            if count > 1:
                raise ValueError(f'"{value}" is named twice; a value is in one class, or ignored')
        return self

    @property
    def groups(self) -> tuple[tuple[str, ...], ...]:
        """The values of each class. Of two classes, the second is positive."""
        return tuple((value,) for value in self.classes) or (self.negative, self.positive)

    @property
    def named(self) -> tuple[str, ...]:
        return (*self.negative, *self.positive, *self.classes, *self.ignore)

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(" or ".join(group) for group in self.groups)

    @property
    def class_of(self) -> dict[str, int]:
        return {value: index for index, group in enumerate(self.groups) for value in group}
