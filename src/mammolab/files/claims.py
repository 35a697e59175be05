"""Whose an output folder is, so that no command destroys another's results or a user's files."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from mammolab.files.atomic import remove_unfinished, write_text
from mammolab.files.digest import digest, file_digest
from mammolab.settings.errors import OutputError

FOLDER_FORMAT = 1
MARKER, _LOCK = "mammolab.json", ".lock"


@dataclass(frozen=True)
class Claim:
    """A folder can be taken if it is new or empty, or if the same owner made it from the same sources.

    A source is the same if it has kept its place or its content, so it can be edited or moved, but not both at once.
    """

    folder: Path
    owner: str
    """Such as 'the study "x"'."""
    sources: Mapping[str, Path | pd.DataFrame] = field(default_factory=dict)
    overwrite: bool = False
    option: str = "--out"

    def check(self) -> dict[str, list[str]]:
        """It writes nothing. Gives the sources' marks, to be kept."""
        if self.folder.is_file():
            raise OutputError(f"{self.folder} is a file, but {self.option} needs a folder.")
        marks = {role: _marks(source) for role, source in self.sources.items()}
        owner, earlier = self._read_marker()
        # A run's own copy of its study stands for the original.
        marks |= {role: earlier[role] for role in earlier if self._is_own_study(self.sources.get(role))}
        changed = [role for role in earlier if set(earlier[role]).isdisjoint(marks.get(role, ()))]
        if owner is None:
            # Hidden ones are a desktop's, or are left by a command that was killed as it began.
            content = "other files" * any(not file.name.startswith(".") for file in self.folder.glob("*"))
        elif owner != self.owner:
            content = f"the results of {owner}"
        else:
            content = f"the results of {owner} from another {changed[0]}" if changed else ""
        if content and not self.overwrite:
            raise OutputError(f"{self.folder} holds {content}. Choose another {self.option}, or pass --overwrite.")
        return marks

    @contextmanager
    def held(self) -> Iterator[None]:
        self.check()
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / _LOCK).acquire(blocking=False)
        except Timeout:
            raise OutputError(
                f"Another mammolab command is writing to {self.folder}. Wait for it, or choose another {self.option}."
            ) from None
        with lock:
            marker = {"format": FOLDER_FORMAT, "owner": self.owner, "sources": self.check()}
            remove_unfinished(self.folder)
            write_text(self.folder / MARKER, json.dumps(marker))
            yield

    def _read_marker(self) -> tuple[str | None, dict[str, list[str]]]:
        try:
            marker = json.loads((self.folder / MARKER).read_bytes())
            if marker["format"] > FOLDER_FORMAT:
                raise OutputError(
                    f"{self.folder} was written by a newer mammolab; upgrade, or choose another {self.option}."
                )
            return marker["owner"], marker["sources"]
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None, {}

    def _is_own_study(self, source: Path | pd.DataFrame | None) -> bool:
        return isinstance(source, Path) and source.resolve() == self.folder.resolve() / "study.toml"


def _marks(source: Path | pd.DataFrame) -> list[str]:
    if isinstance(source, pd.DataFrame):
        return [digest(source.to_csv().encode())]
    return [digest(str(source.resolve())), *([file_digest(source)] if source.is_file() else [])]
