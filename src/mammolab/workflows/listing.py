"""What `build_cohort` and `prepare` give back."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class Listing:
    rows: pd.DataFrame = field(repr=False)
    """The table that was written, with absolute paths."""
    exclusions: pd.DataFrame = field(repr=False)
    summary: str
