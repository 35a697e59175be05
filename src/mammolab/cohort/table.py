"""The cohort: one row an image, or one row a lesion."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mammolab.cohort.vocabulary import SIDES, SPLITS, VIEWS, spelled
from mammolab.files.digest import digest
from mammolab.files.parallel import Mapper, in_processes
from mammolab.files.tables import Table, read_table, table_of
from mammolab.imaging.box import Box
from mammolab.imaging.cache import Cached, prepare_all
from mammolab.imaging.pipeline import Input
from mammolab.settings.preprocessing import Preprocessing

BOX = list(Box._fields)
COLUMNS = ("path", "patient", "label", "id", "source", "exam", "side", "view", "split", "mask", *BOX)


@dataclass(frozen=True)
class Cohort(Table):
    """A checked table with `id`, `exam`, `side` and `view`, absolute paths and standard spellings."""

    @property
    def has_boxes(self) -> bool:
        return "x" in self.cells and bool(self.cells["x"].notna().any())

    def inputs(self) -> list[Input]:
        boxes = self.cells.reindex(columns=BOX).to_numpy(float).tolist()
        return [
            Input(Path(path), None if pd.isna(box[0]) else Box(*box), view)
            for path, box, view in zip(self.cells["path"], boxes, self.cells["view"], strict=True)
        ]

    def prepared(self, settings: Preprocessing, on: Mapper = in_processes) -> tuple[pd.Series, pd.Series]:
        """The cache entry of each row that can be prepared, and for each of the others, why not."""
        results = pd.Series(prepare_all(self.inputs(), settings, on), self.cells.index, dtype=object)
        failed = results.map(lambda result: not isinstance(result, Cached)).astype(bool)
        return results[~failed], results[failed].map(str)


def read_cohort(source: Path | pd.DataFrame) -> Cohort:
    """Paths are relative to the file, or for a DataFrame to the working folder."""
    if isinstance(source, pd.DataFrame):
        table, folder = table_of(source, "the cohort"), Path.cwd()
    else:
        table, folder = read_table(source, expected=COLUMNS), source.resolve().parent
    table.require("path", "patient")
    rows = table.cells.rename(columns={"linked_patient": "cohort_linked_patient"})
    table.filled("patient")
    written = table.filled("path").str.replace("\\", "/")
    rows["path"] = [os.path.normpath(folder / path) for path in written]
    if "mask" in rows:
        rows["mask"] = [path and os.path.normpath(folder / path.replace("\\", "/")) for path in rows["mask"]]
    for column, spellings in (("side", SIDES), ("view", VIEWS)):
        rows[column] = spelled(table, column, spellings) if column in rows else ""
    rows["exam"] = rows.get("exam", "")
    if "split" in rows:
        rows["split"] = spelled(table, "split", SPLITS)
    if "label" in rows:
        rows["label"] = rows["label"].str.lower()
    if "x" in rows or "y" in rows:
        rows[BOX] = read_boxes(table)
        places = [f"#{x:g}-{y:g}-{w:g}-{h:g}" if w > 0 else "" for x, y, w, h in rows[BOX].to_numpy()]
        written = written + pd.Series(places, rows.index)
    rows["id"] = rows["id"].where(rows["id"] != "", written) if "id" in rows else written
    cohort = Cohort(table.name, rows)
    cohort.refuse(
        rows["id"].duplicated(),
        lambda row: (
            f'it repeats row {rows.index[rows["id"] == row["id"]][0]} ("{row["id"]}"); '
            "remove one, or give each its own id."
        ),
    )
    return cohort


def picture_names(rows: pd.DataFrame) -> pd.Series:
    """For each row, a file name that shows its source, is its own, and is allowed everywhere."""
    stems = rows["path"].map(lambda path: re.sub(r"[^\w-]", "_", Path(path).stem)[:80])
    return stems + rows["id"].map(lambda one: f"-{digest(one)[:8]}.png")


def read_boxes(table: Table) -> pd.DataFrame:
    table.require(*BOX)
    text = table.cells[BOX]
    grouped = text.apply(lambda cells: cells.str.fullmatch(r"[1-9]\.\d{3}"))
    if grouped.equals(text.apply(lambda cells: cells.str.contains(".", regex=False))):
        table.refuse(grouped.any(axis=1), lambda _: "a point in the box may mark thousands; write 1063, not 1.063.")
    boxes = pd.DataFrame({column: table.numbers(column) for column in BOX})
    table.refuse(
        boxes.isna().any(axis=1) & boxes.notna().any(axis=1),
        lambda _: "a box needs all of x, y, width and height.",
    )
    table.refuse(
        (boxes[["width", "height"]] < 1).any(axis=1),
        lambda row: f"a box is in pixels and at least 1 across, but this is {row['width']} by {row['height']}.",
    )
    return boxes
