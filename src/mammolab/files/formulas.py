"""Keeping a spreadsheet from running a cell's text as a formula, by the apostrophe that spreadsheets themselves use."""

import re

_FORMULA = re.compile(r"'*(?![+-][\d.,]*([eE][+-]?\d+)?\Z)\s*[=+@-]")
"""A plain number or a lone sign is harmless. Apostrophes count, so that text which had one gets it back."""


def defused(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def restored(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
