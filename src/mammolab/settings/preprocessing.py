"""How a file becomes network input."""

from typing import Annotated, Literal

from pydantic import Field

from mammolab.settings.record import Record

Side = Annotated[int, Field(ge=16, le=8192)]


class Preprocessing(Record):
    size: Side | tuple[Side, Side] = 224
    region: Literal["lesion", "image"] = "lesion"
    margin: float = Field(0.25, ge=0, le=4)
    normalisation: Literal["cohort", "image", "detail"] = "cohort"

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return (self.size, self.size) if isinstance(self.size, int) else self.size
