"""Prepared pixels on disk, one file an input, so that nothing is decoded twice or held in memory."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import platformdirs
import safetensors
import safetensors.numpy

from mammolab.files.atomic import write_shared
from mammolab.files.digest import digest
from mammolab.files.memory import keep_freed_memory
from mammolab.files.parallel import Mapper, in_processes
from mammolab.imaging.box import Box
from mammolab.imaging.pipeline import Input, Preparation, Prepared
from mammolab.settings.errors import ImageError
from mammolab.settings.preprocessing import Preprocessing

# Raise it with any change to what the same file and settings give.
PIPELINE_VERSION = 1
_MASKS = {"mask": "pixels", "thumbnail_mask": "thumbnail"}


@dataclass(frozen=True)
class Cached:
    file: Path
    content: str
    """A digest of the pixels, which stays the same when a source is moved or touched."""
    doubts: str

    def pixels(self) -> np.ndarray:
        return self._part("pixels")

    def fingerprint(self) -> np.ndarray:
        return self._part("fingerprint")

    def whole(self) -> Prepared:
        with safetensors.safe_open(self.file, "numpy") as entry:
            arrays = {name: entry.get_tensor(name) for name in entry.keys()}  # noqa: SIM118
            flipped, window = json.loads(entry.metadata()["geometry"])
        for mask, image in _MASKS.items():
            arrays[mask] = np.unpackbits(arrays[mask], axis=1, count=arrays[image].shape[1]).view(bool)
        return Prepared(**arrays, doubts=self.doubts, flipped=flipped, window=Box(*window))

    def _part(self, name: str) -> np.ndarray:
        with safetensors.safe_open(self.file, "numpy") as entry:
            return entry.get_tensor(name)


def cache_folder() -> Path:
    return Path(os.environ.get("MAMMOLAB_CACHE") or platformdirs.user_cache_dir("mammolab")).absolute()


def prepare_all(
    inputs: Sequence[Input], settings: Preprocessing, on: Mapper = in_processes
) -> list[Cached | ImageError]:
    """One result an input. A file that cannot be prepared gives its error and stops nothing."""
    settings = settings.as_prepared()
    steps = settings.model_dump(mode="json", exclude={"normalisation", "views", "prepared_size"})
    folder = cache_folder() / "pixels" / digest(PIPELINE_VERSION, steps)
    results: dict[int, Cached | ImageError] = {}
    waiting: dict[Path, dict[int, tuple[Input, Path]]] = defaultdict(dict)
    for index, one in enumerate(inputs):
        try:
            stat = one.path.stat()
        except OSError as error:
            results[index] = ImageError(str(error.strerror).lower())
            continue
        key = digest(str(one.path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, one.box, one.view)
        file = folder / key[:2] / f"{key}.safetensors"
        if found := _open(file):
            results[index] = found
        else:
            waiting[one.path][index] = one, file
    for filled in on(partial(_fill, settings), list(waiting.values()), "Preparing images"):
        results |= filled
    return [results[index] for index in range(len(inputs))]


def _fill(settings: Preprocessing, of_one_image: dict[int, tuple[Input, Path]]) -> dict[int, Cached | ImageError]:
    keep_freed_memory()
    preparation, results = None, dict[int, Cached | ImageError]()
    for index, ((path, box, view), file) in of_one_image.items():
        path.stat()  # it was there a moment ago, so if a worker cannot see it, the image is not at fault
        try:
            preparation = preparation or Preparation(path, settings)
            results[index] = _store(file, preparation.cut(box, view))
        except ImageError as error:
            results[index] = ImageError(str(error))  # without the traceback, which holds the pixels
    return results


def _open(file: Path) -> Cached | None:
    try:
        with safetensors.safe_open(file, "numpy") as entry:
            return Cached(file, entry.metadata()["content"], entry.metadata()["doubts"])
    except (OSError, safetensors.SafetensorError):
        return None


def _store(file: Path, prepared: Prepared) -> Cached:
    arrays = {name: value for name, value in vars(prepared).items() if isinstance(value, np.ndarray)}
    arrays |= {mask: np.packbits(arrays[mask], axis=1) for mask in _MASKS}
    content = digest(prepared.pixels.tobytes())
    notes = {"content": content, "doubts": prepared.doubts, "geometry": json.dumps([prepared.flipped, prepared.window])}
    write_shared(file, safetensors.numpy.save(arrays, notes))
    return Cached(file, content, prepared.doubts)
