"""The tables that commands write."""

import os
from pathlib import Path

import pandas as pd

from mammolab.files.atomic import write_text
from mammolab.files.formulas import defused
from mammolab.settings.errors import OutputError


def portable_path(path: str | Path, folder: Path) -> str:
    """For a table in `folder`: relative if the file lies within it, so that the two can move together."""
    prefix = os.path.join(folder, "")  # noqa: PTH118
    return str(path).removeprefix(prefix).replace(os.sep, "/")


def write_table(path: Path, table: pd.DataFrame, *, overwrite: bool = True) -> None:
    words = table.select_dtypes(exclude=["number", "bool"])
    changes = {
        name: {cell: defused(cell) for cell in words[name].unique() if defused(cell) is not cell} for name in words
    }
    safe = table.replace({name: cells for name, cells in changes.items() if cells}).rename(columns=defused)
    text = safe.to_csv(index=False, lineterminator="\n")
    if not overwrite and _has_content(path) and path.read_bytes() != text.encode():
        raise _in_the_way(path)
    write_text(path, text)


def refuse_other_file(path: Path, *, columns: str, overwrite: bool) -> None:
    """Before any long work: what is at `path` must be a table of ours, with these `columns` in its header."""
    if path.is_dir():
        raise OutputError(f"{path} is a folder, but --out needs a file.")
    if not overwrite and _has_content(path):
        with path.open("rb") as file:
            if columns.encode() not in file.readline():
                raise _in_the_way(path)


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _in_the_way(path: Path) -> OutputError:
    return OutputError(f"{path} exists, with other content. Choose another --out, or pass --overwrite.")
