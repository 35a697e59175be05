"""The largest image that is read."""

from mammolab.settings.errors import ImageError

MOST_PIXELS = 80_000_000
"""Twice the largest digitised films."""


def check_size(rows: int, columns: int) -> None:
    if not 0 < rows * columns <= MOST_PIXELS:
        raise ImageError(f"it claims {columns}×{rows} pixels, and the limit is {MOST_PIXELS:,} in all")
