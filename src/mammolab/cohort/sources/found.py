"""What a reader is asked for, and what it gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Self

import pandas as pd

from mammolab.cohort.exclusions import excluded
from mammolab.settings.errors import StudyError

NO_LESION = "it shows no marked lesion"
DENSITIES = {"1": "a", "2": "b", "3": "c", "4": "d"}


@dataclass(frozen=True)
class Options:
    rows: Literal["image", "lesion", "crop"] = "image"
    abnormality: Literal["mass", "calcification", "both"] = "both"
    columns: Mapping[str, str] = field(default_factory=dict)
    mapping: Mapping[str, str] = field(default_factory=dict)
    spread_labels: bool = False

    def allow_rows(self, source: str, *kinds: str) -> None:
        if self.rows not in ("image", *kinds):
            choices = " or ".join(("image", *kinds))
            raise StudyError(f"--rows {self.rows} is not possible for {source}; use {choices}.")


@dataclass
class Found:
    rows: pd.DataFrame
    exclusions: list[pd.DataFrame] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    joined: bool = False
    """Whether the labels come from the user's own table."""

    def leave_out(self, rows: pd.Series, reason: str | pd.Series, detail: str | pd.Series = "") -> Self:
        if rows.any():
            self.exclusions.append(excluded(self.rows[rows], reason, detail=detail))
            self.rows = self.rows[~rows]
        return self

    def without_missing(self, names: pd.Series) -> Self:
        """Leave out the rows that have no `path`. `names` are their files as the data set calls them."""
        return self.leave_out(self.rows["path"] == "", "its image is not in the folder", names)
