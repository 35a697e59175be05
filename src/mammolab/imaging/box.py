"""A rectangle on an image."""

from typing import NamedTuple, Self

import numpy as np


class Box(NamedTuple):
    """In pixels from the top left."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def around(cls, mask: np.ndarray) -> Self:
        """The mask must not be empty."""
        rows, columns = np.flatnonzero(mask.any(axis=1)).tolist(), np.flatnonzero(mask.any(axis=0)).tolist()
        return cls(columns[0], rows[0], columns[-1] + 1 - columns[0], rows[-1] + 1 - rows[0])

    def scaled(self, down: float, across: float) -> Self:
        return type(self)(self.x * across, self.y * down, self.width * across, self.height * down)

    def with_margin(self, margin: float) -> Self:
        """With this share of its size added on each side."""
        return self._centred(self.width * (1 + 2 * margin), self.height * (1 + 2 * margin))

    def widened_to(self, shape: tuple[int, int]) -> Self:
        """The smallest box with the proportions of `shape` that holds this one."""
        scale = max(self.height / shape[0], self.width / shape[1])
        return self._centred(shape[1] * scale, shape[0] * scale)

    def pixel_map(self, shape: tuple[int, ...]) -> np.ndarray:
        """The affine map from the pixels of this box, resampled to `shape`, to those of the image."""
        down, across = self.height / shape[0], self.width / shape[1]
        return np.array([[across, 0, self.x + (across - 1) / 2], [0, down, self.y + (down - 1) / 2]])

    def touches(self, shape: tuple[int, ...]) -> bool:
        return -self.width < self.x < shape[1] and -self.height < self.y < shape[0]

    def _centred(self, width: float, height: float) -> Self:
        return type(self)(self.x + (self.width - width) / 2, self.y + (self.height - height) / 2, width, height)
