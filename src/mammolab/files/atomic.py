"""Writes that leave either the old content or the new, never a part."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path, for a file that takes the place of `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # the name that the user knows
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_shared(path: Path, content: bytes) -> None:
    """For a file that others may be making too. Windows replaces none that is open, but theirs is as good."""
    try:
        write_bytes(path, content)
    except PermissionError:
        if not path.exists():
            raise


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def remove_unfinished(folder: Path) -> None:
    """What killed processes have left. Nothing may be writing there."""
    for scratch in folder.rglob(f".{'[0-9a-f]' * 12}.partial"):
        scratch.unlink(missing_ok=True)
