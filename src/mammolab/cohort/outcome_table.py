"""A hospital's table of outcomes, with its columns recognised."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mammolab.cohort.caveats import BIRADS_PROXY
from mammolab.cohort.table import BOX, read_boxes
from mammolab.cohort.vocabulary import SEVERITY, SIDES, SPLITS, VIEWS, comparable_ids, spelled
from mammolab.files.tables import Table, read_table, squashed
from mammolab.settings.errors import StudyError, TableError, did_you_mean, some

BOTH_SIDES = "both"
# For each role, its usual names in tiers. A later tier counts only where no earlier one is present.
_NAMES = {
    "patient": (
        "patient patientid patientnumber patientno patientnr patid pid",
        "mrn medicalrecordnumber subject subjectid participant participantid hospitalnumber",
        "id",
    ),
    "exam": (
        "exam accession accessionnumber accessionno accessionnr accno accnum acc",
        "studyuid studyinstanceuid examid examnumber",
    ),
    "date": ("examdate studydate screeningdate acquisitiondate mammogramdate dateofexam", "date"),
    "side": ("side laterality imagelaterality", "breastside leftright leftorright leftorrightbreast lr breast"),
    "view": ("view viewposition imageview projection",),
    "image": ("path filepath imagepath file filename imagefile dicomfile", "sopinstanceuid image imagename imageid"),
    "label": (
        "label",
        "outcome finaloutcome pathology diagnosis finaldiagnosis histology result biopsyresult class classification",
        "cancer malignant malignancy",
        "birads biradscategory biradsassessment assessment",
    ),
}
KEYS = [role for role in _NAMES if role != "label"]
_LABELS = {squashed(label): label for label in SEVERITY}


@dataclass(frozen=True)
class Outcomes:
    name: str
    keys: pd.DataFrame
    """A column for each of KEYS, with "" for what a row does not say. Indexed by row number."""
    values: pd.DataFrame
    """`label`, any box, and the columns that ride along."""
    columns: dict[str, str]
    """The table's own name for each role that it has."""


def read_outcomes(path: Path, chosen: Mapping[str, str], mapping: Mapping[str, str]) -> Outcomes:
    usual = [name for tiers in _NAMES.values() for tier in tiers for name in tier.split()]
    table = read_table(path, expected={*usual, *chosen.values()} - {"malignant", "cancer", "breast"})  # values too
    columns = _roles(table, chosen)
    keys = pd.DataFrame(
        {role: table.cells[columns[role]] if role in columns else "" for role in KEYS}, table.cells.index
    )
    if "side" in columns:
        keys["side"] = spelled(table, columns["side"], SIDES | dict.fromkeys(("b", "both", "bilateral"), BOTH_SIDES))
    if "view" in columns:
        keys["view"] = spelled(table, columns["view"], VIEWS)
    if "date" in columns:
        # An accession number says more than a date does.
        keys["date"] = _dates(table.only(keys["exam"] == ""), columns["date"]).reindex(keys.index, fill_value="")
    for role in {"patient", "exam"} & set(columns):
        table.refuse(
            keys[role].str.fullmatch(r"\d[.,]\d+[eE]\+\d+"),
            lambda row, column=columns[role]: f'a spreadsheet has rounded the id "{row[column]}". Export it as text.',  # type: ignore[misc]
        )
    values = table.cells.drop(columns=list(columns.values()))
    values = values.rename(
        columns={name: f"outcome_{name}" for name in ("id", "source", "path", "mask", "label", *KEYS)}
    )
    values["label"] = as_labels(table.cells[columns["label"]], mapping, table.name)
    if set(BOX) <= set(values):
        values[BOX] = read_boxes(table)
    if "split" in values:
        values["split"] = spelled(table, "split", SPLITS)
    if re.search("birads|assessment", squashed(columns["label"])):
        values = values.assign(**BIRADS_PROXY)
    return Outcomes(table.name, keys, values, columns)


def as_labels(values: pd.Series, mapping: Mapping[str, str], place: str) -> pd.Series:
    """Lower case, and through `mapping` if there is one. A value mapped to nothing gives no label."""

    def comparable(words: pd.Series) -> pd.Series:
        return comparable_ids(words.str.split().str.join(" "))

    words = comparable(values)
    labels = {word: _LABELS.get(squashed(word), word) for word in words.unique()}
    if mapping:
        targets = [_LABELS.get(squashed(label), label.strip().lower()) for label in mapping.values()]
        mapped = dict(zip(comparable(pd.Series(list(map(str, mapping)))), targets, strict=True))
        if unmapped := [
            word for word, label in labels.items() if word not in mapped and label not in ("", *SEVERITY, *targets)
        ]:
            raise TableError(
                f"{place}: --map says nothing of {some(map(repr, unmapped))}. "
                f'Give each its own --map "{unmapped[0]}=LABEL", with a label such as {", ".join(SEVERITY)}; '
                f'or leave its images out with --map "{unmapped[0]}=".'
            )
        labels |= mapped
    return words.map(labels)


def _roles(table: Table, chosen: Mapping[str, str]) -> dict[str, str]:
    for role in set(chosen) - set(_NAMES):
        raise StudyError(f'--column takes {", ".join(_NAMES)}, not "{role}".{did_you_mean(role, _NAMES)}')
    columns = {role: " ".join(name.lower().split()) for role, name in chosen.items() if name}
    table.require(*columns.values())
    for role in (role for role in _NAMES if role not in chosen):
        free = [name for name in table.cells if name not in columns.values()]
        tiers = ([name for name in free if squashed(name) in tier.split()] for tier in _NAMES[role])
        names = next(filter(None, tiers), [])
        if len(names) > 1:
            raise TableError(
                f'{table.name}: {some(names)} could each be the {role}. Choose, as in --column "{role}={names[0]}".'
            )
        if names:
            columns[role] = names[0]
    if columns.get("patient") == "id" and "patient" not in chosen and {"exam", "image"} & set(columns):
        del columns["patient"]  # beside a finer key, a bare "id" is as likely a row's number
    for needed in (["label"], ["patient", "exam", "image"]):
        if not set(needed) & set(columns):
            raise TableError(
                f"{table.name}: no column was recognised as the {' or '.join(needed)}; the columns are "
                f'{some(table.cells.columns, 20)}. Name it with --column "{needed[0]}=NAME".'
            )
    return columns


def _dates(table: Table, column: str) -> pd.Series:
    """As DICOM writes them. Whether day or month comes first must follow from the column itself."""
    text = table.cells[column].str.replace(r"[ T]\d+:\d\d.*$", "", regex=True).str.replace(r"[ ./,-]+", "-", regex=True)
    forms = (
        "%Y-%m-%d",
        "%Y%m%d",
        "%d-%m-%Y",
        "%m-%d-%Y",
        "%d-%m-%y",
        "%m-%d-%y",
        "%d-%b-%Y",
        "%d-%b-%y",
        "%d-%B-%Y",
        "%b-%d-%Y",
        "%B-%d-%Y",
    )
    readings = [pd.to_datetime(text, format=form, errors="coerce").dt.strftime("%Y%m%d").fillna("") for form in forms]
    most = max((reading != "").sum() for reading in readings)
    best, *others = [reading for reading in readings if (reading != "").sum() == most]
    mend = 'Write dates as 2021-03-31, or join without them by --column "date=".'
    table.refuse(
        (best == "") & (text != ""), lambda row: f'{column} "{row[column]}" is no date like the others. {mend}'
    )
    for other in others:
        table.refuse(
            best != other, lambda row: f'{column} "{row[column]}" could have the day or the month first. {mend}'
        )
    return best
