"""Short, stable names for content."""

import hashlib
import json
from pathlib import Path

_LENGTH = 24


def digest(*parts: object) -> str:
    """Of bytes, and of anything that JSON can hold."""
    state = hashlib.sha256()
    for part in parts:
        state.update(part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode())
        state.update(b"\0")
    return state.hexdigest()[:_LENGTH]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_LENGTH]


def derived_seed(*parts: object) -> int:
    return int(digest(*parts)[:15], 16)
