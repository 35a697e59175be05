"""Prepared pixels on disk, one file an input, so that nothing is decoded twice or held in memory."""

import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs
import safetensors
import safetensors.numpy

from mammolab.files.atomic import replacing
from mammolab.files.digest import digest
from mammolab.imaging.box import Box
from mammolab.imaging.pipeline import prepare_file
from mammolab.progress import track
from mammolab.settings.errors import ImageError
from mammolab.settings.preprocessing import Preprocessing

# Raise it with any change to the pixels that the same file and settings give.
_PIPELINE_VERSION = 1


@dataclass(frozen=True)
class Cached:
    file: Path
    content: str
    """A digest of the pixels, which stays the same when a source is moved or touched."""

    def pixels(self) -> np.ndarray:
        return safetensors.numpy.load_file(self.file)["pixels"]


def cache_folder() -> Path:
    return Path(os.environ.get("MAMMOLAB_CACHE") or platformdirs.user_cache_dir("mammolab")).absolute()


def prepare_all(inputs: Sequence[tuple[Path, Box | None]], settings: Preprocessing) -> list[Cached | ImageError]:
    """One result an input. A file that cannot be prepared gives its error and stops nothing."""
    steps = digest(_PIPELINE_VERSION, settings.model_dump(mode="json", exclude={"normalisation"}))
    folder = cache_folder() / "pixels" / steps
    results: dict[int, Cached | ImageError] = {}
    waiting: dict[Path, dict[int, Path]] = defaultdict(dict)
    for index, (path, box) in enumerate(inputs):
        try:
            stat = path.stat()
        except OSError as error:
            results[index] = ImageError(str(error.strerror).lower())
            continue
        key = digest(str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, box)
        file = folder / key[:2] / f"{key}.safetensors"
        if found := _open(file):
            results[index] = found
        else:
            waiting[path][index] = file

    def fill(path: Path) -> dict[int, Cached | ImageError]:
        files = waiting[path]
        try:
            made = prepare_file(path, [inputs[index][1] for index in files], settings)
        except ImageError as error:
            return dict.fromkeys(files, error)
        return {
            index: one if isinstance(one, ImageError) else _store(file, one.pixels)
            for (index, file), one in zip(files.items(), made, strict=True)
        }

    if waiting:
        with track("Preparing images", len(waiting)) as advance, ThreadPoolExecutor(os.cpu_count()) as pool:
            for filled in pool.map(fill, waiting):
                results.update(filled)
                advance("")
    return [results[index] for index in range(len(inputs))]


def _open(file: Path) -> Cached | None:
    try:
        with safetensors.safe_open(file, "numpy") as entry:
            return Cached(file, entry.metadata()["content"])
    except (OSError, safetensors.SafetensorError):
        return None


def _store(file: Path, pixels: np.ndarray) -> Cached:
    content = digest(pixels.tobytes())
    with replacing(file) as scratch:
        scratch.write_bytes(safetensors.numpy.save({"pixels": pixels}, {"content": content}))
    return Cached(file, content)
