"""Prepared pixels as batches on a device."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from mammolab.imaging.grey import as_float
from mammolab.imaging.resample import resize
from mammolab.training.job import Sample

MOST_BYTES_IN_MEMORY = 2 << 30


class Batches:
    """Holds the pixels in memory if they are few, and otherwise reads each batch from the cache."""

    def __init__(self, samples: Sequence[Sample], shape: tuple[int, int], device: torch.device) -> None:
        self._samples, self._shape, self._device = samples, shape, device
        self._held: np.ndarray | None = None
        first = self._read(0)
        if first.nbytes * len(samples) <= MOST_BYTES_IN_MEMORY:
            self._held = np.empty((len(samples), *first.shape), first.dtype)
            for row in range(len(samples)):
                self._held[row] = self._read(row)

    def __len__(self) -> int:
        return len(self._samples)

    def take(self, rows: np.ndarray) -> Tensor:
        """float32 (batch, views, rows, columns) in 0–1."""
        pixels = np.stack([self._read(row) for row in rows]) if self._held is None else self._held[rows]
        return torch.from_numpy(as_float(pixels)).to(self._device)

    def in_order(self, batch_size: int) -> Iterator[Tensor]:
        for start in range(0, len(self), batch_size):
            yield self.take(np.arange(start, min(start + batch_size, len(self))))

    def _read(self, row: int) -> np.ndarray:
        return np.stack([resize(view.pixels(), self._shape) for view in self._samples[row]])
