"""Whatever a user hands over for scoring, as a cohort."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from mammolab.cohort.exclusions import exclusion_table
from mammolab.cohort.table import Cohort, read_cohort
from mammolab.files.tables import TABLE_SUFFIXES
from mammolab.progress import say
from mammolab.settings.errors import TableError

Scorable: TypeAlias = str | Path | Sequence[str | Path] | pd.DataFrame


def cohort_of(inputs: Scorable) -> tuple[Cohort, pd.Series]:
    """Also, for each row, why it should not be scored, or nothing."""
    if isinstance(inputs, str | Path) and not Path(inputs).exists():
        raise TableError(f"{inputs}: no such file or folder.")
    if isinstance(inputs, pd.DataFrame):
        cohort = read_cohort(inputs)
    elif isinstance(inputs, str | Path) and Path(inputs).suffix.lower() in TABLE_SUFFIXES:
        cohort = read_cohort(Path(inputs))
    else:
        return _of_files([Path(path).resolve() for path in ([inputs] if isinstance(inputs, str | Path) else inputs)])
    return cohort, pd.Series("", cohort.cells.index)


def _of_files(paths: list[Path]) -> tuple[Cohort, pd.Series]:
    from mammolab.cohort.scan import scan, with_files_as_patients
    from mammolab.cohort.sources.folder import list_files

    files = list(dict.fromkeys(file for path in paths for file in list_files(path)))
    if not files:
        raise TableError("There are no files to score.")
    found = with_files_as_patients(scan(files), Path.cwd())
    for note in found.notes:
        say(note)
    unfit = exclusion_table(found.exclusions)
    unfit = unfit.assign(patient=unfit["patient"].mask(unfit["patient"] == "", unfit["path"]))
    rows = pd.concat([found.rows, unfit[["path", "patient"]]]).set_index("path").loc[list(map(str, files))]
    cohort = read_cohort(rows.reset_index())
    problems = unfit["detail"].mask(unfit["detail"] == "", unfit["reason"])
    return cohort, cohort.cells["path"].map(dict(zip(unfit["path"], problems, strict=True))).astype(object).fillna(
        ""
    ).astype(str)
