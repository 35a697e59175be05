"""A new cohort in a few lines."""

import pandas as pd

from mammolab.cohort.caveats import caveats
from mammolab.cohort.exclusions import UNMATCHED
from mammolab.cohort.vocabulary import SEVERITY, patient_keys
from mammolab.settings.errors import some


def summarise(rows: pd.DataFrame, exclusions: pd.DataFrame, *, joined: bool) -> list[str]:
    lesions = f", {len(rows):,} lesions" if "width" in rows else ""
    lines = [f"{patient_keys(rows).nunique():,} patients, {rows['path'].nunique():,} images{lesions}"]
    for column in ("label", "view", "vendor", "split"):
        if column in rows and (rows[column] != "").any():
            counts = rows[column].replace("", "unknown").value_counts()
            lines.append(f"{column.capitalize()}s: {some((f'{name} {count:,}' for name, count in counts.items()), 12)}")
    if joined and (unusual := sorted(set(rows["label"]) - set(SEVERITY))):
        lines.append(
            f"The presets know only {', '.join(SEVERITY)}. To use one, translate {some(unusual, 12)}, "
            f'as in --map "{unusual[0]}=LABEL".'
        )
    unmatched = exclusions["reason"] == UNMATCHED
    if joined:
        lines.append(f"Unmatched rows in the outcome table: {unmatched.sum():,}")
    return [*lines, *left_out(exclusions[~unmatched]), *caveats(rows)]


def left_out(exclusions: pd.DataFrame) -> list[str]:
    reasons = exclusions["reason"].value_counts()
    return [f"Left out: {len(exclusions):,}", *(f"  {count:,} × {reason}" for reason, count in reasons.items())]
