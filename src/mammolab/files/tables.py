"""Tables as people save them: CSV, TSV or a spreadsheet, with titles, footers and stray spaces."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from mammolab.files.formulas import restored
from mammolab.progress import say
from mammolab.settings.errors import TableError, did_you_mean, some

_SPREADSHEETS = {".xlsx", ".xlsm", ".xls", ".ods"}
TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".gz", *_SPREADSHEETS}
_SEPARATORS = ",;\t|"
_ROWS_SEARCHED_FOR_HEADER = 30
MOST_BYTES, MOST_ROWS, MOST_CELLS = 10**9, 5_000_000, 100_000_000
_SUMMARY_WORD = re.compile(r"(grand )?(totals?|sum|count|mean|average)([: ].*)?", re.IGNORECASE)
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")


@dataclass(frozen=True)
class Table:
    """Cells are stripped text, column names are lower case, and the index is the row's number in the file."""

    name: str
    cells: pd.DataFrame

    def only(self, rows: pd.Series) -> Self:
        return replace(self, cells=self.cells[rows])

    def require(self, *columns: str) -> None:
        for column in columns:
            if column not in self.cells:
                raise TableError(
                    f'{self.name}: a column "{column}" is required, but the columns are '
                    f"{some(self.cells.columns, 20)}.{did_you_mean(column, self.cells.columns)}"
                )

    def refuse(self, faulty: pd.Series, cause: Callable[[pd.Series], str]) -> None:
        """Raise an error about the first faulty row, if there is one."""
        if faulty.any():
            first, *others = faulty.index[faulty]
            more = f" The same goes for row{'s' * (len(others) > 1)} {some(others)}." if others else ""
            raise TableError(f"{self.name}, row {first}: {cause(self.cells.loc[first])}{more}")

    def filled(self, column: str) -> pd.Series:
        self.refuse(self.cells[column] == "", lambda _: f"{column} is empty; fill it in or remove the row.")
        return self.cells[column]

    def numbers(self, column: str) -> pd.Series:
        """Floats, with NaN for empty cells. A decimal comma is read where it can mean nothing else."""
        text = self.cells[column].str.replace("−", "-")
        commas = text.str.contains(",", regex=False)
        if commas.any():
            if text[commas].str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all():
                self.refuse(
                    commas,
                    lambda row: (
                        f'the comma in {column} "{row[column]}" could mark decimals or thousands; '
                        "write numbers with a decimal point and no grouping."
                    ),
                )
            text = text.str.replace(",", ".")
        missing = text.str.lower().isin(MISSING)
        self.refuse(
            ~missing & ~np.isfinite(pd.to_numeric(text, errors="coerce")),
            lambda row: f'{column} should be a number, but is "{row[column]}".',
        )
        return text.mask(missing, "nan").astype(float)  # unlike to_numeric, exact to the last bit


def read_table(path: Path, *, expected: Collection[str]) -> Table:
    """The header is the row, near the top, with most of the `expected` column names."""
    if not path.is_file():
        raise TableError(f"{path}: no such file." if not path.is_dir() else f"{path} is a folder, not a table.")
    wanted = {squashed(name) for name in expected}

    def likeness(row: list[str]) -> tuple[int, int]:
        return len(wanted & {squashed(cell) for cell in row}), sum(bool(cell.strip()) for cell in row)

    def best_likeness(rows: list[list[str]]) -> tuple[int, int]:
        return max(map(likeness, rows[:_ROWS_SEARCHED_FOR_HEADER]), default=(0, 0))

    if path.suffix.lower() in _SPREADSHEETS:
        sheets = _sheets(path)
        rows = max(sheets.values(), key=best_likeness)
        alike = [name for name, sheet in sheets.items() if best_likeness(sheet)[0] == best_likeness(rows)[0] > 0]
        if len(alike) > 1:
            raise TableError(f"{path.name}: the sheets {some(alike)} all look like the table. Put all its rows on one.")
    else:
        text = _text(path)
        top = text[:100_000]
        rows = _split(text, max(_SEPARATORS, key=lambda mark: best_likeness(_split(top, mark, path))), path)
    if not any(map(any, rows)):
        raise TableError(f"{path.name} is empty.")
    header = max(range(min(len(rows), _ROWS_SEARCHED_FOR_HEADER)), key=lambda at: likeness(rows[at]))
    return _tidied(path.name, rows, header)


def table_of(frame: pd.DataFrame, name: str) -> Table:
    """A DataFrame as if it had been saved and read."""
    return _tidied(name, _split(frame.to_csv(index=False, lineterminator="\r\n"), ",", Path(name)), 0)


def squashed(name: str) -> str:
    """A name without case, spaces or punctuation, for comparing."""
    return re.sub(r"[\W_]+", "", name.lower())


def _check_limit(name: str, size: int, most: int, unit: str) -> None:
    if size > most:
        raise TableError(f"{name} is too large: the limit for a table is {most:,} {unit}. Is it the right file?")


def _text(path: Path) -> str:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            file.seek(MOST_BYTES)  # which holds nothing in memory, even where it must unpack
            _check_limit(path.name, MOST_BYTES + len(file.read(1)), MOST_BYTES, "bytes")
            file.seek(0)
            text = io.TextIOWrapper(file, "utf-8-sig").read()
    except UnicodeDecodeError:
        raise TableError(f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8" or as .xlsx.') from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise TableError(f"{path.name} cannot be unpacked; it may be cut short.") from None
    _check_limit(path.name, text.count("\n"), MOST_ROWS, "rows")
    return text


def _split(text: str, separator: str, path: Path) -> list[list[str]]:
    _check_limit(path.name, text.count(separator), MOST_CELLS, "cells")
    try:
        rows = list(csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise TableError(f"{path.name} is not a valid table ({error}); look for an unclosed quote.") from None
    return [list(map(restored, row)) for row in rows] if "'" in text else rows


def _sheets(path: Path) -> dict[str, list[list[str]]]:
    import python_calamine

    def text(cell: object) -> str:
        return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check_limit(path.name, sum(part.file_size for part in archive.infolist()), MOST_BYTES, "bytes, unpacked")
    try:
        book = python_calamine.CalamineWorkbook.from_path(str(path))
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        ]
    except python_calamine.CalamineError as error:
        raise TableError(f"{path.name} cannot be read as a spreadsheet: {error}") from None
    return {
        name: [[text(cell) for cell in row] for row in sheet]
        for name, sheet in zip(book.sheet_names, sheets, strict=True)
    }


def _tidied(name: str, rows: list[list[str]], header: int) -> Table:
    columns = [" ".join(cell.lower().split()) for cell in rows[header]]
    if twice := [column for column, count in Counter(columns).items() if column and count > 1]:
        raise TableError(f'{name}, row {header + 1}: two columns are named "{twice[0]}"; rename one.')
    _check_limit(name, len(rows) * len(columns), MOST_CELLS, "cells")
    body = {}
    for number, row in enumerate(rows[header + 1 :], start=header + 2):
        cells = [cell.strip() for cell in row]
        if any(cells) and row != rows[header]:
            body[number] = cells + [""] * (len(columns) - len(cells))
    openings = Counter(next(filter(None, cells)) for cells in body.values())
    while body and _is_footer(body[last := next(reversed(body))], openings):
        say(f"{name}, row {last}: read as a footer, not as data.")
        del body[last]
    for number, cells in body.items():
        if any(cells[len(columns) :]):
            raise TableError(
                f"{name}, row {number}: {len(cells)} cells, but the header has {len(columns)}. "
                "A cell that holds the separator needs quotes."
            )
    if not body:
        raise TableError(f"{name} has a header but no rows.")
    frame = pd.DataFrame([cells[: len(columns)] for cells in body.values()], index=list(body), columns=columns)
    return Table(name, frame[[column for column in columns if column]])


def _is_footer(cells: list[str], openings: Counter[str]) -> bool:
    filled = [cell for cell in cells if cell]
    prose = len(filled) == 1 and len(cells) > 1 and " " in filled[0]
    return prose or (openings[filled[0]] == 1 and bool(_SUMMARY_WORD.fullmatch(filled[0])))
