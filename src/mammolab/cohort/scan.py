"""The screening images among some files."""

from collections.abc import Sequence
from pathlib import Path

from mammolab.cohort.caveats import UNKNOWN_PATIENTS
from mammolab.cohort.headers import read_headers
from mammolab.cohort.sources.found import Found
from mammolab.files.outputs import portable_path

HEADER_KEYS = ["accession", "study", "series", "instance"]
"""Columns that only a join needs."""


def scan(files: Sequence[Path]) -> Found:
    headers = read_headers(files)
    # Some files of a study may lack the accession number that the others have.
    known = headers["accession"].where((headers["accession"] != "") & (headers["study"] != ""))
    of_study = known.groupby([headers["patient"], headers["study"]]).transform("first").fillna("")
    headers["accession"] = headers["accession"].mask(headers["accession"] == "", of_study)
    found = Found(headers.assign(exam=headers["accession"].mask(headers["accession"] == "", headers["study"])))
    found.leave_out(headers["reason"] != "", headers["reason"], headers["detail"])

    exposure, rows = ["patient", "exam", "side", "view"], found.rows
    found.leave_out(
        rows.duplicated([*exposure, "instance", "bytes"]) & (rows["instance"] != ""), "a second copy of a file"
    )
    rows = found.rows
    presented = (rows["raw"] == "").groupby([rows[column] for column in exposure]).transform("any")
    found.leave_out((rows["raw"] != "") & presented, "the FOR PROCESSING twin of a presentation image")
    if raw := (found.rows["raw"] != "").sum():
        found.notes.append(f"{raw} raw (FOR PROCESSING) images have no presentation twin, and are kept.")
    found.rows = found.rows[["path", *exposure, "date", "age", "vendor", *HEADER_KEYS]]
    return found


def with_files_as_patients(found: Found, root: Path) -> Found:
    """Where nothing names the patient, the file stands for her, and the row is marked so."""
    rows = found.rows.drop(columns=HEADER_KEYS)
    if (unknown := rows["patient"] == "").any():
        rows.loc[unknown, "patient"] = [portable_path(path, root) for path in rows.loc[unknown, "path"]]
        for column, mark in UNKNOWN_PATIENTS.items():
            rows[column] = unknown.map({True: mark, False: ""})
    found.rows = rows
    return found
