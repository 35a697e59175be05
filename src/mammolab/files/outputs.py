"""Making sure that a command's output destroys nothing."""

import json
import os
from pathlib import Path

import pandas as pd

from mammolab.files.atomic import write_text
from mammolab.settings.errors import OutputError

FOLDER_FORMAT = 1
_MARKER = "mammolab.json"


def claim_folder(folder: Path, owner: str, *, overwrite: bool, option: str = "--out") -> None:
    """Accept a folder that is new, empty, or was made by the same `owner`, such as 'the study "x"'."""
    marker = folder / _MARKER
    if marker.is_file():
        claim = json.loads(marker.read_text(encoding="utf-8"))
        if claim["format"] > FOLDER_FORMAT:
            raise OutputError(f"{folder} was written by a newer mammolab; upgrade, or choose another {option}.")
        content = None if claim["owner"] == owner else f"the results of {claim['owner']}"
    else:
        content = "other files" if folder.is_dir() and any(folder.iterdir()) else None
    if folder.is_file():
        raise OutputError(f"{folder} is a file, but {option} needs a folder.")
    if content and not overwrite:
        raise OutputError(f"{folder} holds {content}. Choose another {option}, or pass --overwrite.")
    write_text(marker, json.dumps({"format": FOLDER_FORMAT, "owner": owner}))


def portable_path(path: str | Path, folder: Path) -> str:
    """For a table in `folder`: relative if the file lies within it, so that the two can move together."""
    prefix = os.path.join(folder, "")  # noqa: PTH118
    return str(path).removeprefix(prefix).replace(os.sep, "/")


def write_table(path: Path, table: pd.DataFrame, *, overwrite: bool = True) -> None:
    text = table.to_csv(index=False, lineterminator="\n")
    if not overwrite and path.is_file() and path.stat().st_size and path.read_bytes() != text.encode():
        raise OutputError(f"{path} exists, with other content. Choose another --out, or pass --overwrite.")
    write_text(path, text)
