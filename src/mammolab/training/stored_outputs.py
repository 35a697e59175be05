"""A frozen front's outputs, computed once for all the epochs, folds and strategies of a study."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from mammolab.files.atomic import write_shared
from mammolab.files.digest import digest
from mammolab.networks.classifier import Classifier
from mammolab.progress import say, track
from mammolab.training.augmentation import Axes
from mammolab.training.batches import Batches
from mammolab.training.device import describe_machine, room_for_data
from mammolab.training.frozen import front_output, front_state
from mammolab.training.inference import inference
from mammolab.training.job import Job, Sample, frozen_folder

_BYTES_LEFT_FREE = 4 << 30


class Front:
    """It works in float32, as a model in use does, so its outputs serve for the final scores too."""

    def __init__(self, job: Job, network: Classifier, depth: int, device: torch.device) -> None:
        self._network, self.depth, self.device = network, depth, device
        self._shape = job.recipe.preprocessing.shape
        recipe = job.recipe.model_dump(mode="json", include={"network": True, "preprocessing": True, "head": {"after"}})
        state = (tensor.cpu().numpy().tobytes() for tensor in front_state(network, depth))
        machine = describe_machine(device, job.recipe.training)
        self._folder = frozen_folder(job.store) / digest(
            recipe, job.function and job.function.source, depth, machine, *state
        )
        self._folder.mkdir(parents=True, exist_ok=True)

    def output(self, sample: Sample, flipped: Axes) -> Tensor:
        """With the channels last."""
        key = digest([view.content for view in sample], flipped)
        file = self._folder / key[:2] / f"{key}.safetensors"
        with suppress(OSError, safetensors.SafetensorError):
            return safetensors.torch.load_file(file)["output"]
        # One at a time, since rounding could depend on the rest of a batch, and so on which job came first.
        image = next(Batches([sample], self._shape, self.device).in_order(1)).flip(flipped)
        was_training = self._network.training
        with inference():
            output = front_output(self._network.eval(), self.depth, image).movedim(1, -1)[0].contiguous().cpu()
        self._network.train(was_training)
        if self.has_room():
            write_shared(file, safetensors.torch.save({"output": output}))
        return output

    def has_room(self) -> bool:
        return shutil.disk_usage(self._folder).free > _BYTES_LEFT_FREE


class StoredOutputs(Batches):
    """In place of pixels. With several `flips`, row r under flip f is row r + f × len(samples)."""

    def __init__(self, front: Front, samples: Sequence[Sample], flips: Sequence[Axes]) -> None:
        self._front, self._samples, self._device = front, samples, front.device
        self._views = [(sample, axes) for axes in flips for sample in samples]
        first = self._output(0)
        fits = first.nbytes * len(self._views) <= room_for_data(front.device)
        self._held = first.new_empty((len(self._views), *first.shape), device=front.device) if fits else None
        with track("Running the frozen layers", len(self._views), briefly=True) as advance:
            # In any order, so that jobs that run side by side share the work.
            for row in np.random.default_rng().permutation(len(self._views)):
                output = self._output(row)
                if self._held is not None:
                    self._held[row] = output
                elif not front.has_room():
                    say("The disk is too full for all the frozen layers' outputs, so the rest are computed each epoch.")
                    break
                advance("")

    def _read_all(self, batches: Sequence[np.ndarray]) -> Iterator[Tensor]:
        """In this thread, since an output that is not on disk needs the network."""
        return (torch.stack([self._output(row) for row in rows]) for rows in batches)

    def _unpacked(self, batch: Tensor) -> Tensor:
        return batch.movedim(-1, 1)

    def _output(self, row: int) -> Tensor:
        return self._front.output(*self._views[row])
