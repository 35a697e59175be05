"""Prepared pixels as batches on a device."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from mammolab.files.parallel import ahead
from mammolab.imaging.grey import WHITE
from mammolab.imaging.resample import resize
from mammolab.training.device import room_for_data, sent_to
from mammolab.training.job import Sample

_MIDDLE_GREY = 1 << 15
"""Pixels travel less this, as int16, since few of torch's operators take uint16."""
_ROWS_A_TRANSFER = 32


class Batches:
    """With `hold`, the rows stay on the device if they fit. Otherwise batches are read ahead of their use."""

    def __init__(
        self, samples: Sequence[Sample], shape: tuple[int, int], device: torch.device, *, hold: bool = False
    ) -> None:
        self._samples, self._shape, self._device = samples, shape, device
        self._held: Tensor | None = None
        if hold and 2 * len(samples) * len(samples[0]) * shape[0] * shape[1] <= room_for_data(device):
            self._held = torch.empty((len(samples), len(samples[0]), *shape), dtype=torch.int16, device=device)
            for part, rows in zip(self._held.split(_ROWS_A_TRANSFER), self._in_order(_ROWS_A_TRANSFER), strict=True):
                part.copy_(self._read(rows))

    def __len__(self) -> int:
        return len(self._samples)

    def stream(self, batches: Sequence[np.ndarray]) -> Iterator[Tensor]:
        """For each array of rows, float32 (batch, views, rows, columns) in 0–1."""
        if self._held is None:
            return (self._unpacked(sent_to(self._device, batch)) for batch in self._read_all(batches))
        return (self._unpacked(self._held[rows]) for rows in all_sent_to(self._device, batches))

    def in_order(self, batch_size: int) -> Iterator[Tensor]:
        return self.stream(self._in_order(batch_size))

    def _in_order(self, batch_size: int) -> list[np.ndarray]:
        return np.split(np.arange(len(self)), range(batch_size, len(self), batch_size))

    def _read_all(self, batches: Sequence[np.ndarray]) -> Iterator[Tensor]:
        return ahead(self._read, batches)

    def _read(self, rows: np.ndarray) -> Tensor:
        pixels = np.array([[resize(view.pixels(), self._shape) for view in self._samples[row]] for row in rows])
        pixels -= _MIDDLE_GREY
        return torch.from_numpy(pixels.view(np.int16))

    def _unpacked(self, batch: Tensor) -> Tensor:
        return batch.float().add_(_MIDDLE_GREY).div_(WHITE)


def all_sent_to(device: torch.device, batches: Sequence[np.ndarray]) -> Sequence[Tensor]:
    """In one transfer."""
    return sent_to(device, torch.from_numpy(np.concatenate(batches))).split([len(batch) for batch in batches])
