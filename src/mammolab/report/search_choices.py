"""Which of a search's choices mattered. Only the first rung tells, since later ones hold no random sample."""

import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from mammolab.stats.group_effect import group_effect

_MOST_GROUPS = 4
_NO_CHOICES = ["failure", "leaky", "network.dropout", "network.centred", "preprocessing.prepared_size"]
_OF_A_LIST: dict[str, dict[str, Callable]] = {
    "network.kernels": {"layers": len, "mean kernels": np.mean},
    "network.kernel_sizes": {"mean kernel size": np.mean},
    "network.pools": {"mean pool": np.mean},
    "network.dense": {"dense layers": len, "mean dense units": np.mean},
}


class Effect(NamedTuple):
    choice: str
    share: float
    p: float
    aucs: dict[str, np.ndarray]
    """By the choice's value, or range of values."""


def drawn_columns(trials: pd.DataFrame) -> pd.DataFrame:
    return trials.loc[:, "failure":].drop(columns=_NO_CHOICES, errors="ignore").dropna(axis=1, how="all")


def effects(trials: pd.DataFrame) -> list[Effect]:
    """For one search and task, the strongest first. A candidate counts once, with its mean over the runs."""
    first = trials[(trials["rung"] == 1) & trials["validation_auc"].notna()]
    aucs, found = first.groupby("trial")["validation_auc"].mean(), []
    for column, drawn in drawn_columns(first.drop_duplicates("trial").set_index("trial")).dropna(axis=1).items():
        summaries = {name: drawn.map(json.loads).map(how) for name, how in _OF_A_LIST.get(str(column), {}).items()}
        for name, values in (summaries or {str(column).split(".")[-1].replace("_", " "): drawn}).items():
            groups = {_label(part): aucs[part.index].to_numpy() for _, part in values.groupby(_grouped(values))}
            share, p = group_effect(list(groups.values()))
            if not np.isnan(p):
                found.append(Effect(name, share, p, groups))
    return sorted(found, key=lambda effect: -effect.share)


def _grouped(values: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(values) and values.nunique() > _MOST_GROUPS:
        return pd.qcut(values, _MOST_GROUPS, labels=False, duplicates="drop")
    return values


def _label(values: pd.Series) -> str:
    if pd.api.types.is_bool_dtype(values) or not pd.api.types.is_numeric_dtype(values):
        return str(values.iloc[0])
    return "–".join(dict.fromkeys(f"{value:.{4 if value >= 999 else 3}g}" for value in (values.min(), values.max())))
