"""A rectangle on an image."""

from typing import NamedTuple, Self


class Box(NamedTuple):
    """In pixels from the top left."""

    x: float
    y: float
    width: float
    height: float

    def with_context(self, margin: float, shape: tuple[int, int]) -> Self:
        """The smallest box of this shape that holds this one, with `margin` of its size on each side."""
        rows, columns = shape
        scale = max(self.width / columns, self.height / rows) * (1 + 2 * margin)
        width, height = columns * scale, rows * scale
        return type(self)(self.x + (self.width - width) / 2, self.y + (self.height - height) / 2, width, height)

    def touches(self, shape: tuple[int, ...]) -> bool:
        return -self.width < self.x < shape[1] and -self.height < self.y < shape[0]
