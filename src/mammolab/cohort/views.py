"""Pairing the two views of a breast."""

import pandas as pd

from mammolab.cohort.vocabulary import breast_keys

UNPAIRED = "it has no partner for an MLO and CC pair"


def pair_views(rows: pd.DataFrame) -> pd.DataFrame:
    """For each breast with both views, the index of its first `MLO` and first `CC` row, by breast."""
    known = rows.assign(breast=breast_keys(rows), row=rows.index).sort_values("id")
    first = known[known["breast"] != ""].drop_duplicates(["breast", "view"])
    return first.pivot(index="breast", columns="view", values="row").reindex(columns=["MLO", "CC"]).dropna().astype(int)


def stacked(pairs: pd.DataFrame, entries: pd.Series) -> pd.Series:
    """The samples of the pairs, indexed as their MLO rows."""
    mlo, cc = entries[pairs["MLO"]], entries[pairs["CC"]]
    return pd.Series(list(zip(mlo, cc, mlo, strict=True)), mlo.index, dtype=object)
