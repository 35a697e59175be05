"""Stand-in labels for data sets that have a radiologist's assessment and no pathology."""

import pandas as pd

from mammolab.cohort.caveats import BIRADS_PROXY
from mammolab.cohort.sources.found import Found

_LABELS = {"1": "negative", "2": "benign", "3": "benign", "4": "malignant", "5": "malignant", "6": "malignant"}


def labelled_by_birads(found: Found, assessments: pd.Series) -> Found:
    """From text such as "BI-RADS 4" or "4a". 0 means recall, and says nothing about the outcome."""
    birads = assessments.str.lower().str.replace(r"bi-?rads|\s|\.0$", "", regex=True)
    found.rows = found.rows.assign(label=birads.str[:1].map(_LABELS), birads=birads, **BIRADS_PROXY)
    return found.leave_out(found.rows["label"].isna(), "it has no final BI-RADS assessment")
