"""Anyone's files of scores, as one table in the form of predictions.csv."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from mammolab.cohort.exclusions import excluded, exclusion_table
from mammolab.cohort.vocabulary import SEVERITY, breast_keys, patient_keys
from mammolab.evaluation.groups import ORIGINS
from mammolab.evaluation.prediction_file import KNOWN_COLUMNS, OF_THE_BREAST, OF_THE_PATIENT, parsed
from mammolab.evaluation.reader import check_reader
from mammolab.evaluation.score_set import breast_means
from mammolab.evaluation.subgroups import USUAL_SUBGROUPS
from mammolab.files.tables import Table, read_table, table_of
from mammolab.settings.errors import TableError
from mammolab.settings.evaluation import Evaluation

Source: TypeAlias = str | Path | pd.DataFrame

_ROUNDING = 1e-3


@dataclass(frozen=True)
class Predictions:
    table: pd.DataFrame
    exclusions: pd.DataFrame
    notes: list[str]
    """What had to be assumed."""


def read_predictions(sources: Sequence[Source], settings: Evaluation) -> Predictions:
    tables = [
        table_of(source, f"table-{number}")
        if isinstance(source, pd.DataFrame)
        else read_table(Path(source), expected=KNOWN_COLUMNS)
        for number, source in enumerate(sources, start=1)
    ]
    described = list(dict.fromkeys([*settings.columns, *USUAL_SUBGROUPS, *ORIGINS]))
    for column in settings.columns:
        next((table for table in tables if column in table.cells), tables[0]).require(column)
    for table in (table for table in tables if settings.reader and settings.reader.column in table.cells):
        check_reader(table, settings.reader)  # type: ignore[arg-type]
    frames = [parsed(table, described) for table in tables]
    _name_strategies(tables, frames)
    for column, default in (("task", "task"), ("run", "1"), ("level", "image")):
        _fill_in(column, default, tables, frames)
    notes = _identify_rows(tables, frames)
    table = pd.concat(frames, ignore_index=True)
    _check_truths_agree(table)
    _share_between_files(table, [*OF_THE_PATIENT, *(column for column in described if column in table)])
    notes += _identify_patients(table) + _drop_stale_breast_scores(table)
    reason = table.pop("reason")
    incomplete = _lost_the_worst_of_its_breast(table, reason == "")
    if count := breast_keys(table[incomplete & (table["side"] != "") & (reason == "")]).nunique():
        notes.append(f"{count:,} breasts are not scored as breasts, since their most severe row was left out.")
    table["side"] = table["side"].mask(incomplete, "")
    left_out = table[reason != ""]
    exclusions = excluded(left_out, reason, **{key: left_out[key] for key in ("strategy", "task", "run")})
    for strategy, reasons in reason.groupby(table["strategy"]):
        if (reasons != "").all():
            raise TableError(f'No row of "{strategy}" can be evaluated: {"; ".join(reasons.unique())}.')
    return Predictions(table[reason == ""], exclusion_table([exclusions]), notes)


def _name_strategies(tables: list[Table], frames: list[pd.DataFrame]) -> None:
    """By the strategy column, else by the file; by both where files use the same names."""
    own = [set(table.filled("strategy")) if "strategy" in table.cells else set() for table in tables]
    clash = sum(map(len, own)) > len(set().union(*own))
    stems = [Path(table.name).stem for table in tables]
    for number, (stem, frame) in enumerate(zip(stems, frames, strict=True)):
        name = f"{stem}-{number + 1}" if stems.count(stem) > 1 else stem
        frame["strategy"] = (f"{name}/" * clash + frame["strategy"]) if "strategy" in frame else name


def _fill_in(column: str, default: str, tables: list[Table], frames: list[pd.DataFrame]) -> None:
    """A file without the column takes the one value that the others have."""
    values = {value for frame in frames if column in frame for value in frame[column].unique()}
    for table, frame in zip(tables, frames, strict=True):
        if column in table.cells:
            table.filled(column)
        elif column not in frame:
            if len(values) > 1:
                raise TableError(f'{table.name} needs a "{column}" column, since the other files have several.')
            frame[column] = next(iter(values), default)


def _identify_rows(tables: list[Table], frames: list[pd.DataFrame]) -> list[str]:
    """Give every row the `id` by which it is paired."""
    several = len({name for frame in frames for name in frame["strategy"].unique()}) > 1
    column = next((name for name in ("id", "path") if all(name in frame for frame in frames)), None)
    if column is None and several:
        raise TableError('To pair rows between strategies, every file needs an "id" column, or a unique "path".')
    for table, frame in zip(tables, frames, strict=True):
        if column is None or (column == "path" and not several):
            frame["id"] = "row " + frame.index.astype(str)
            continue
        frame["id"] = table.filled(column).str.replace("\\", "/").str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
        table.refuse(
            frame.duplicated(["strategy", "task", "run", "id"]),
            lambda row: f'{column} "{row[column]}" is there twice; give each row its own id.',
        )
    return [f"Rows are paired by {column}."] if several else []


def _check_truths_agree(table: pd.DataFrame) -> None:
    known = table[table["reason"] == ""]
    distinct = known.drop_duplicates(["task", "id", "truth"])
    if len(conflict := distinct[distinct.duplicated(["task", "id"])]):
        row = conflict.iloc[0]
        raise TableError(
            f'"{row["id"]}" has another truth for "{row["strategy"]}" than it has earlier '
            f"({len(conflict)} such rows). The files must describe the same cases."
        )
    first = known["strategy"].iloc[0] if len(known) else None
    for strategy, ids in known.groupby("strategy")["id"]:
        if not ids.isin(known.loc[known["strategy"] == first, "id"]).any():
            raise TableError(f'"{strategy}" shares no row with the baseline "{first}"; check their ids.')


def _lost_the_worst_of_its_breast(table: pd.DataFrame, kept: pd.Series) -> pd.Series:
    """Such a breast would pass for a harmless one, so its other rows count only as rows."""
    by_label = table.reindex(columns=["label"])["label"].map(SEVERITY).astype(float)
    breasts = [table["strategy"], table["task"], table["run"], breast_keys(table)]
    severity = pd.DataFrame({"label": by_label, "truth": pd.to_numeric(table["truth"], errors="coerce")})
    return (severity.groupby(breasts).transform("max") > severity.where(kept).groupby(breasts).transform("max")).any(
        axis=1
    )


def _drop_stale_breast_scores(table: pd.DataFrame) -> list[str]:
    """After rows or scores were edited, a `breast_score` no longer ranks breasts as the mean of their scores does."""
    notes = []
    for (strategy, _), own in table[table["breast_score"].notna()].groupby(["strategy", "task"]):
        for _, run in own.groupby("run"):
            in_order = run.assign(mean=breast_means(run)).dropna(subset="mean").sort_values(["mean", "breast_score"])
            if (in_order["breast_score"].diff() < -_ROUNDING).any():
                table.loc[own.index, OF_THE_BREAST] = float("nan")
                notes.append(f"The breast_score of {strategy} does not follow from its scores, and was not used.")
    return list(dict.fromkeys(notes))


def _share_between_files(table: pd.DataFrame, columns: list[str]) -> None:
    """What one file says of a row holds for the others."""
    for column in (column for column in columns if not pd.api.types.is_float_dtype(table[column])):
        known = table[column].where(table[column] != "")
        table[column] = known.fillna(known.groupby(table["id"]).transform("first")).fillna("").astype(str)


def _identify_patients(table: pd.DataFrame) -> list[str]:
    unknown = table["patient"] == ""
    if unknown.any() and not unknown.all():
        raise TableError(f'"{table.loc[unknown, "id"].iloc[0]}" has no patient, though other rows do; fill it in.')
    notes = []
    if unknown.all():
        table["patient"] = table["id"]
        notes.append(
            "There is no patient column, so each row counts as a patient. "
            "If patients have several rows, the intervals are too narrow."
        )
    table["linked_patient"] = table["linked_patient"].where(table["linked_patient"] != "", patient_keys(table))
    return notes
