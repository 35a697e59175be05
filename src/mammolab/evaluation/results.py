"""The tables that a study, or an evaluation, ends in."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import pandas as pd

from mammolab.files.outputs import write_own_tables


@dataclass(frozen=True)
class Results:
    """Each table is also in `folder`, as <name>.csv, unless it does not apply."""

    folder: Path
    answer: str = ""
    """The report's opening, as text."""
    metrics: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    comparisons: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    predictions: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    validation: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    validation_metrics: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    validation_comparisons: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    subgroups: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    validation_subgroups: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    reader: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    validation_reader: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    splits: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    stage_splits: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    history: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    trials: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    trial_scores: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    exclusions: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    doubtful_masks: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    jobs: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def stamped_leaky(self) -> Self:
        return replace(
            self, **{name: table.assign(leaky=True) for name, table in self.tables().items() if len(table.columns)}
        )

    def write_tables(self, *, replacing: Collection[str] | None = None) -> None:
        """Of the tables in `replacing`, by default all, one that no longer applies is removed, as it would mislead."""
        filled = {f"{name}.csv": table for name, table in self.tables().items() if len(table.columns)}
        outdated = {f"{name}.csv" for name in (self.tables() if replacing is None else replacing)} - set(filled)
        write_own_tables(self.folder, filled, outdated)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: value for name, value in vars(self).items() if isinstance(value, pd.DataFrame)}
