"""Patients who share an image are one patient."""

import numpy as np
import pandas as pd

from mammolab.imaging.fingerprint import matching_pairs


def link_patients(patients: pd.Series, entries: pd.Series) -> pd.Series:
    """For each row, the first key among all the patients whom shared images join to hers.

    `entries` holds the cache entries of those rows that were opened.
    """
    owners = patients[entries.index].to_numpy()
    leader: dict[str, str] = {}

    def find(patient: str) -> str:
        while patient in leader:
            patient = leader[patient]
        return patient

    for pair in matching_pairs(np.stack([entry.fingerprint() for entry in entries])):
        first, second = sorted(find(owners[row]) for row in pair)
        if first != second:
            leader[second] = first
    return patients.map(find)
