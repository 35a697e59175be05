"""Which prepared inputs show the same image."""

import json
from collections.abc import Sequence

import numpy as np

from mammolab.files.atomic import write_shared
from mammolab.files.digest import digest
from mammolab.imaging.cache import PIPELINE_VERSION, Cached, cache_folder
from mammolab.imaging.fingerprint import matching_pairs


def pairs_that_match(entries: Sequence[Cached]) -> list[tuple[int, int]]:
    """Enough of the pairs that show one image to link them all. The work is quadratic, so the answer is kept."""
    prints, first = [entry.fingerprint() for entry in entries], dict[bytes, int]()
    repeats = [(first.setdefault(one.tobytes(), number), number) for number, one in enumerate(prints) if one.any()]
    contents = sorted(first)
    distinct = [first[content] for content in contents]
    file = cache_folder() / "matches" / f"{digest(PIPELINE_VERSION, *contents)}.json"
    try:
        pairs = json.loads(file.read_bytes())
    except (OSError, ValueError):
        pairs = matching_pairs(np.array([prints[number] for number in distinct]))
        write_shared(file, json.dumps(pairs).encode())
    return [(distinct[i], distinct[j]) for i, j in pairs] + [(i, j) for i, j in repeats if i != j]
