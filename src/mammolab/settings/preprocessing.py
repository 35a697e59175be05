"""How a file becomes network input."""

from typing import Annotated, Literal, Self

from pydantic import Field

from mammolab.settings.record import Record

Side = Annotated[int, Field(ge=16, le=8192)]


class Preprocessing(Record):
    size: Side | tuple[Side, Side] = 224
    prepared_size: Side | None = None
    region: Literal["auto", "lesion", "breast", "image"] = "auto"
    margin: float = Field(0.25, ge=0, le=4)
    mask: bool | None = None
    remove_pectoral: bool = False
    orient: bool | None = None
    stretch: bool = False
    bits: Literal[8, 16] = 16
    equalise: bool = False
    clahe: float = Field(0, ge=0, le=100)
    views: Literal["single", "mlo-cc-mlo"] = "single"
    normalisation: Literal["auto", "weights", "cohort", "mean-image", "image", "detail"] = "auto"

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return (self.size, self.size) if isinstance(self.size, int) else self.size

    @property
    def channels(self) -> int:
        return 1 if self.views == "single" else 3

    def as_prepared(self) -> Self:
        """What the cache holds. With a `prepared_size`, that is resized again as it is loaded."""
        if self.prepared_size is None:
            return self
        rows, columns = (round(side * self.prepared_size / max(self.shape)) for side in self.shape)
        return self.model_copy(update={"size": rows if rows == columns else (rows, columns), "prepared_size": None})

    def settled(self, *, has_boxes: bool, published_weights: bool = False) -> Self:
        """With what was left open decided for a cohort, as a model keeps it."""
        region = self.region if self.region != "auto" else "lesion" if has_boxes else "breast"
        open_steps = {step: region == "breast" for step in ("mask", "orient") if getattr(self, step) is None}
        usual = "weights" if published_weights else "cohort"
        normalisation = usual if self.normalisation == "auto" else self.normalisation
        return self.model_copy(update={"region": region, "normalisation": normalisation, **open_steps})

    @property
    def uses_mask(self) -> bool:
        return bool(self.mask or self.orient or self.remove_pectoral or self.region == "breast")
