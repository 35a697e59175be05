"""The record of rows that were left out."""

from collections.abc import Iterable

import pandas as pd

UNMATCHED = "a row of the outcome table that matches no image"
COLUMNS = ["cohort", "strategy", "task", "run", "id", "path", "patient", "reason", "detail"]


def excluded(rows: pd.DataFrame, reason: str | pd.Series, **context: object) -> pd.DataFrame:
    """A reason goes into reports, so it names no patient or file; that is for `detail`."""
    # An empty frame adopts the index of a Series that is assigned to it, hence the cut.
    return rows.reindex(columns=["id", "path", "patient"]).assign(reason=reason, **context).iloc[: len(rows)]


def exclusion_table(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    filled = [part.astype(object) for part in parts if len(part)]
    table = pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()
    return table.reindex(columns=COLUMNS).astype(object).fillna("")
