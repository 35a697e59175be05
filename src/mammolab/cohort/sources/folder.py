"""The files under a folder, listed once for all the readers."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from mammolab.files.tables import Table, read_table
from mammolab.settings.errors import TableError

IMAGE_SUFFIXES = (".dcm", ".dicom", ".png", ".tif", ".tiff", ".pgm", ".jpg", ".jpeg")
"""From the most faithful to the least."""


@dataclass(frozen=True)
class Folder:
    root: Path
    labels: Path | None = None
    """The user's table of outcomes, or where a data set's tables lie if not in `root`."""
    ignored: tuple[Path, ...] = ()
    """The command's own output."""

    @cached_property
    def files(self) -> list[Path]:
        return [file for file in list_files(self.root) if file not in (*self.ignored, self.labels)]

    def matching(self, pattern: str) -> list[Path]:
        """The files, here or in `labels`, whose whole name fits a regular expression, in any letter case."""
        fits = re.compile(pattern, re.IGNORECASE).fullmatch
        return [file for file in [*(list_files(self.labels) if self.labels else []), *self.files] if fits(file.name)]

    def table(self, pattern: str, columns: Collection[str], name: str) -> Table:
        """A data set's table, which users know as `name`, with `columns` for certain."""
        if not (found := self.matching(pattern)):
            raise TableError(f"{self.root} lacks {name}. Put it there, or say where it is with --labels.")
        table = read_table(found[0], expected=columns)
        table.require(*columns)
        return table

    def images_named(self, stems: Iterable[str]) -> list[str]:
        """The path of the image with each name, whatever its folder and format; empty where there is none."""
        return [self._images_by_stem.get(stem.lower(), "") for stem in stems]

    @cached_property
    def _images_by_stem(self) -> dict[str, str]:
        by_suffix: dict[str, dict[str, str]] = defaultdict(dict)
        for file in self.files:
            by_suffix[file.suffix.lower()].setdefault(file.stem.lower(), str(file))
        return {stem: path for suffix in IMAGE_SUFFIXES[::-1] for stem, path in by_suffix[suffix].items()}


def list_files(root: Path) -> list[Path]:
    """Sorted, with links followed once, and without hidden files such as macOS leaves."""
    if not root.is_dir():
        return [root]

    def stop(error: OSError) -> None:
        raise error

    files, visited = [], set()
    for folder, subfolders, names in os.walk(root, followlinks=True, onerror=stop):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__MACOSX")))
        files += [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
    for file in (file for file in files if re.search("[\ud800-\udfff]", str(file))):
        raise TableError(f"The name {os.fsencode(file)!r} is not UTF-8, so no table can hold it; rename it.")
    return files


def stems_of(paths: pd.Series) -> pd.Series:
    """Of paths as any system writes them."""
    return paths.str.replace(r"^.*[\\/]|\.\w+$", "", regex=True)
