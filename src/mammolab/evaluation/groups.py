"""A cohort's column as a few groups of patients."""

from itertools import pairwise

import pandas as pd

from mammolab.files.tables import MISSING

ORIGINS = ("site", "vendor", "machine", "source")
"""Columns that say where an image was made."""
LEAST_PATIENTS, MOST_GROUPS, _MOST_NUMBERS = 5, 12, 8
_AGE_BANDS = {"under 50": 50, "50–59": 60, "60–69": 70, "70 or over": float("inf")}


def groups_of(rows: pd.DataFrame, column: str) -> pd.Series:
    """Ordered categories. A value is named only if five patients share it, since reports are sent to others."""
    text = rows[column].fillna("").astype(str)
    text = text.mask(text.str.lower().isin(set(MISSING) - {"none"}), "")
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
    is_numeric = numbers.notna().sum() >= 0.9 * (text != "").sum() > 0
    if is_numeric and column == "age":
        groups = pd.cut(numbers, [-1, *_AGE_BANDS.values()], right=False, labels=list(_AGE_BANDS))
    elif is_numeric and numbers.nunique() > _MOST_NUMBERS and column not in ORIGINS:
        groups = pd.qcut(numbers, 4, duplicates="drop").cat.rename_categories(_quarters(numbers))
    else:
        spellings = text.groupby(text.str.lower()).transform("min")
        groups = spellings.mask(text == "").astype("category")
    sizes = rows["linked_patient"].groupby(groups, observed=True).nunique()
    named = sizes[sizes >= LEAST_PATIENTS].nlargest(MOST_GROUPS).sort_index().index.astype(str).tolist()
    names = groups.astype(str).where(groups.astype(str).isin(named), "other").mask(groups.isna(), "unknown")
    return names.astype(pd.CategoricalDtype(list(dict.fromkeys([*named, "other", "unknown"])), ordered=True))


def _quarters(numbers: pd.Series) -> list[str]:
    """To three digits, so that a column of ids gives none away."""
    edges = [float(f"{edge:.3g}") for edge in numbers.quantile([0, 0.25, 0.5, 0.75, 1]).unique()]
    return [f"{n}: {low:g}–{high:g}" for n, (low, high) in enumerate(pairwise(edges), start=1)]
