"""Keeping a spreadsheet from running a cell's text as a formula, by the apostrophe that spreadsheets themselves use."""

import re

_FORMULA = re.compile(r"'*(?![+-][\d.,]*([eE][+-]?\d+)?\Z)\s*[=+@-]")
"""A plain number or a lone sign is harmless. Apostrophes count, so that text which had one gets it back."""


def defused(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = re.sub("\r\n?", "\n", cell) if "\r" in cell else cell  # a bare one would get no quotes, and start a row
    return f"'{text}" if _FORMULA.match(text) else text


def restored(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
