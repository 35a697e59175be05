"""Whatever a user hands over for scoring, as a cohort."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from mammolab.cohort.table import Cohort, read_cohort
from mammolab.settings.errors import TableError

Inputs: TypeAlias = str | Path | Sequence[str | Path] | pd.DataFrame

_TABLES = {".csv", ".tsv", ".txt", ".xlsx", ".xls"}


def cohort_of(inputs: Inputs) -> Cohort:
    if isinstance(inputs, pd.DataFrame):
        return read_cohort(inputs)
    if isinstance(inputs, str | Path):
        path = Path(inputs)
        if not path.exists():
            raise TableError(f"{path}: no such file or folder.")
        if path.suffix.lower() in _TABLES:
            return read_cohort(path)
        inputs = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
    if not len(inputs):
        raise TableError("There are no files to score.")
    paths = [str(file) for file in inputs]
    return read_cohort(pd.DataFrame({"path": paths, "patient": paths}))
