"""Whose an output folder is, so that no command destroys another's results or a user's files."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from mammolab.files.atomic import remove_unfinished, write_text
from mammolab.files.digest import digest, file_digest
from mammolab.settings.errors import ImageError, OutputError

FOLDER_FORMAT = 1
MARKER, _LOCK = "mammolab.json", ".lock"
_MOST_MARKS = 256


@dataclass(frozen=True)
class Claim:
    """A folder can be taken if it is new or empty, or if the same command made it from the same sources."""

    folder: Path
    command: str
    sources: Mapping[str, list[str]]
    """The marks of each. A source is the same as before if it has kept any one. The keys are part of the format."""
    overwrite: bool
    name: str = ""
    """The study's."""

    def check(self) -> None:
        """It writes nothing."""
        if self.folder.is_file():
            raise OutputError(f"{self.folder} is a file, but {self._option} needs a folder.")
        if (content := self._what_would_be_lost()) and not self.overwrite:
            raise OutputError(f"{self.folder} holds {content}. Choose another {self._option}, or pass --overwrite.")

    @contextmanager
    def held(self) -> Iterator[None]:
        self.check()
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / _LOCK).acquire(blocking=False)
        except Timeout:
            raise OutputError(
                f"Another mammolab command is writing to {self.folder}. Wait for it, or choose another {self._option}."
            ) from None
        with lock:
            self.check()
            remove_unfinished(self.folder)
            earlier = {} if self._what_would_be_lost() else self._read_marker().get("sources", {})
            self._write_marker({**earlier, **self.sources})
            try:
                yield
            except ImageError:  # nothing could be read, so the corrected command may take the folder
                self._write_marker(earlier)
                raise

    @property
    def _option(self) -> str:
        return "--explain" if self.command == "predict" else "--out"

    def _what_would_be_lost(self) -> str:
        if not (marker := self._read_marker()):
            # Hidden ones are a desktop's, or are left by a command that was killed as it began.
            return "other files" * any(not file.name.startswith(".") for file in self.folder.glob("*"))
        results = "the results of " + (f'the study "{marker["name"]}"' if marker["name"] else marker["command"])
        if (marker["command"], marker["name"]) != (self.command, self.name):
            return results
        earlier = marker["sources"]
        changed = [key for key, marks in self.sources.items() if set(marks).isdisjoint(earlier.get(key, marks))]
        return f"{results}, which differ in their {changed[0].replace('_', ' ')}" if changed else ""

    def _read_marker(self) -> dict[str, Any]:
        try:
            marker = json.loads((self.folder / MARKER).read_bytes())
            if marker["format"] > FOLDER_FORMAT:
                raise OutputError(f"{self.folder} was written by a newer mammolab; upgrade, or choose another folder.")
            return {key: marker[key] for key in ("command", "name", "sources")}
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return {}

    def _write_marker(self, sources: Mapping[str, list[str]]) -> None:
        marker = {"format": FOLDER_FORMAT, "command": self.command, "name": self.name, "sources": sources}
        write_text(self.folder / MARKER, json.dumps(marker))


def file_marks(source: Path | pd.DataFrame) -> list[str]:
    """Its place and its content, so that it can be edited or moved."""
    if isinstance(source, pd.DataFrame):
        return [digest(source.to_csv().encode())]
    return [digest(str(source.resolve())), *([file_digest(source)] if source.is_file() else [])]


def member_marks(members: Iterable[str]) -> list[str]:
    """For a set that may grow or shrink, but not be replaced."""
    return sorted(digest(member)[:12] for member in set(members))[:_MOST_MARKS]
