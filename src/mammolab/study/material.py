"""A study's cohort, checked and with its pixels prepared."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from mammolab.cohort.exclusions import excluded
from mammolab.cohort.table import Cohort
from mammolab.imaging.cache import Cached, prepare_all
from mammolab.settings.preprocessing import Preprocessing


@dataclass(frozen=True)
class Material:
    cohort: Cohort
    """The rows that can be used."""
    pixels: dict[Preprocessing, pd.Series]
    """The cache entry of each of those rows that was opened."""
    exclusions: list[pd.DataFrame]

    @property
    def entries(self) -> pd.Series:
        """Under any one preprocessing, for what depends on the file alone."""
        return next(iter(self.pixels.values()))

    def samples(self, rows: pd.DataFrame, preprocessing: Preprocessing) -> tuple[tuple[Cached, ...], ...]:
        return tuple((entry,) for entry in self.pixels[preprocessing][rows.index])

    def doubtful_masks(self) -> pd.DataFrame:
        doubts = pd.concat([entries.map(lambda entry: entry.doubts) for entries in self.pixels.values()])
        doubts = doubts[doubts != ""].groupby(level=0).first()
        return self.cohort.cells.loc[doubts.index, ["id", "path", "patient"]].assign(doubts=doubts)


def prepare_material(
    name: str, cohort: Cohort, opened: pd.Series, preprocessings: Iterable[Preprocessing], *, skip_unreadable: bool
) -> Material:
    """Only the `opened` rows' files are touched."""
    wanted = cohort.only(opened)
    pixels = {
        settings: pd.Series(prepare_all(wanted.inputs(), settings), wanted.cells.index, dtype=object)
        for settings in dict.fromkeys(preprocessings)
    }
    problems = pd.Series("", cohort.cells.index)
    for entries in pixels.values():
        problems.update(entries[[not isinstance(entry, Cached) for entry in entries]].map(str))
    unreadable = problems != ""
    if not skip_unreadable or unreadable[opened].all():
        cohort.refuse(
            unreadable,
            lambda row: (
                f"{row['path']}: {problems[row.name]}. Mend the row, or leave such rows out with "
                "--set exclude.unreadable=true."
            ),
        )
    exclusions = excluded(cohort.cells[unreadable], "unreadable", cohort=name, detail=problems[unreadable])
    readable = {settings: entries[~unreadable[opened]] for settings, entries in pixels.items()}
    return Material(cohort.only(~unreadable), readable, [exclusions])
