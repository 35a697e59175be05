"""The tables that commands write."""

import os
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from mammolab.files.atomic import write_text
from mammolab.files.digest import file_digest
from mammolab.files.formulas import defused
from mammolab.progress import say
from mammolab.settings.errors import OutputError


def portable_path(path: str | Path, folder: Path) -> str:
    """For a table in `folder`: relative if the file lies within it, so that the two can move together."""
    prefix = os.path.join(folder, "")  # noqa: PTH118
    return str(path).removeprefix(prefix).replace(os.sep, "/")


def write_table(path: Path, table: pd.DataFrame, *, overwrite: bool = True) -> None:
    safe = table.rename(columns=defused)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        if any(defused(cell) is not cell for cell in safe[name].unique()):
            safe[name] = safe[name].astype(object).map(defused)
    text = safe.to_csv(index=False, lineterminator="\n")
    if not overwrite and _has_content(path) and path.read_bytes() != text.encode():
        raise _in_the_way(path)
    write_text(path, text)


def write_own_tables(folder: Path, tables: Mapping[str, pd.DataFrame], outdated: set[str]) -> None:
    """By file name. A list beside them tells ours from a user's file of the same name, which is moved aside."""
    listing = folder / "mammolab-tables.txt"
    ours = set(listing.read_text(encoding="utf-8").split()) if listing.exists() else set()
    for file in (folder / name for name in tables if name not in ours and (folder / name).exists()):
        aside = file.replace(file.with_stem(f"{file.stem}-yours-{file_digest(file)[:6]}"))
        say(f"{file} was not written by this command, and is now {aside.name}.")
    write_text(listing, "\n".join(sorted({*ours, *tables})))
    for name, table in tables.items():
        write_table(folder / name, table)
    for name in ours & outdated:
        (folder / name).unlink(missing_ok=True)
    write_text(listing, "\n".join(sorted({*ours, *tables} - outdated)))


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
