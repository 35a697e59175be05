"""Who is one patient: those who share an image, within a cohort or between cohorts."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from mammolab.cohort.vocabulary import patient_keys
from mammolab.imaging.matches import pairs_that_match
from mammolab.settings.errors import TableError, some


def link_patients(cohorts: Mapping[str, tuple[pd.DataFrame, pd.Series]]) -> dict[str, pd.Series]:
    """For each cohort's rows and the cache entries of those that were opened: a key that is the same for
    all the rows of one patient, in every cohort. It is that of her first id in the first cohort."""
    keys = {name: patient_keys(rows) for name, (rows, _) in cohorts.items()}
    # Ids without a source are the cohort's own until something shows otherwise.
    for name in list(keys)[1:]:
        keys[name] = keys[name].mask(keys[name].str.startswith("/"), f"{name}:" + keys[name])
    groups = _Groups([key for of_cohort in keys.values() for key in sorted(set(of_cohort))])
    owners = np.concatenate([keys[name][entries.index] for name, (_, entries) in cohorts.items()])
    for first, second in pairs_that_match([entry for _, entries in cohorts.values() for entry in entries]):
        groups.join(owners[first], owners[second])
    for names in combinations(keys, 2):
        _settle_namesakes(groups, {name: keys[name] for name in names})
    return {name: of_cohort.map(groups.leader) for name, of_cohort in keys.items()}


def is_linked(rows: pd.DataFrame, groups: pd.Series) -> pd.Series:
    """The rows whose patient has been joined to another id."""
    return patient_keys(rows).groupby(groups).transform("nunique") > 1


class _Groups:
    def __init__(self, keys: list[str]) -> None:
        self._rank = {key: rank for rank, key in reversed(list(enumerate(keys)))}
        self._above: dict[str, str] = {}

    def leader(self, key: str) -> str:
        while key in self._above:
            key = self._above[key]
        return key

    def join(self, one: str, other: str) -> None:
        first, second = sorted(map(self.leader, (one, other)), key=self._rank.__getitem__)
        if first != second:
            self._above[second] = first


def _settle_namesakes(groups: _Groups, keys: dict[str, pd.Series]) -> None:
    """Equal ids in two cohorts, of which one has no source. If any two share an image, the numbering is one."""
    first, second = (
        pd.DataFrame([[*key.split("/", 1), key] for key in sorted(set(side))], columns=["source", "id", "key"])
        for side in keys.values()
    )
    both = first.merge(second, on="id")
    namesakes = both[both["source_x"].str.fullmatch(".*:|") | both["source_y"].str.fullmatch(".*:|")]
    pairs = list(zip(namesakes["key_x"], namesakes["key_y"], strict=True))
    if pairs and not any(groups.leader(one) == groups.leader(other) for one, other in pairs):
        raise TableError(
            f"The cohorts {' and '.join(keys)} both have patients {some(namesakes['id'], 3)}, and nothing says "
            "whether they are the same women. Give both a source column: equal if one hospital numbered them, "
            "and different if not."
        )
    for pair in pairs:
        groups.join(*pair)
