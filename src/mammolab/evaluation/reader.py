"""reader.csv: each strategy beside a person's assessment of the same rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mammolab.cohort.vocabulary import breast_keys, comparable_ids
from mammolab.evaluation.groups import LEAST_PATIENTS, MOST_GROUPS
from mammolab.evaluation.score_set import BREAST, ScoreSet
from mammolab.files.tables import MISSING, Table
from mammolab.settings.errors import TableError, some
from mammolab.settings.evaluation import Reader
from mammolab.stats.clustered import mean_difference
from mammolab.stats.delong import delong_test, mean_auc
from mammolab.stats.multiplicity import holm

_COLUMNS = ["task", "strategy", "level", "metric", "model", "reader", "difference", "low", "high", "p", "p_adjusted"]


def check_reader(table: Table, reader: Reader) -> None:
    values, positive = _plain(table.cells[reader.column]), _plain(reader.positive)
    unstated = ~values.isin(_plain([*reader.order, *reader.positive, *reader.ignore, *MISSING]))
    # Without an order the rest are negative, but not a 4a beside a positive 4, nor BI-RADS 0, which asks for a recall.
    doubtful = values.str.replace(r"(?<=\d) ?[abc]$", "", regex=True).isin(positive)
    doubtful |= (values == "0") & ("rads" in reader.column)
    table.refuse(
        unstated & (doubtful | bool(reader.order)),
        lambda row: (
            f'{reader.column} "{row[reader.column]}" has no place in the reader\'s '
            f"{'order' if reader.order else 'positive values'} ({', '.join(reader.order or reader.positive)}). "
            "Give it one, or add it to the values to ignore."
        ),
    )
    for stated in (reader.order, reader.positive):
        if stated and not values.isin(_plain(stated)).any():
            raise TableError(
                f"{table.name}: {reader.column} is never {' or '.join(stated)}; its values are {some(values.unique())}."
            )


def negative_calls(rows: pd.DataFrame, reader: Reader) -> list[str]:
    """Only those that enough patients share, since a stray cell could hold a name."""
    negative = rows[_opinions(rows, reader)["rates"] == 0]
    sizes = negative["linked_patient"].groupby(_plain(negative[reader.column])).nunique()
    return [
        *sizes.index[sizes >= LEAST_PATIENTS][:MOST_GROUPS],
        *["rarer values"] * bool((sizes < LEAST_PATIENTS).any()),
    ]


def most_suspicious(rows: pd.DataFrame, reader: Reader) -> pd.Series:
    """For each row, its breast's most suspicious value."""
    ranked = rows.loc[_opinions(rows, reader).sort_values(["rates", "auc"], ascending=False).index]
    return ranked[reader.column].groupby(breast_keys(ranked)).transform("first")


def _opinions(rows: pd.DataFrame, reader: Reader) -> pd.DataFrame:
    """Each row's rank and call, where it has them."""
    values = _plain(rows[reader.column])
    rated = values.isin(_plain([*reader.order, *reader.positive])) | ~values.isin(_plain([*reader.ignore, *MISSING]))
    ranks = values.map({value: rank for rank, value in enumerate(_plain(reader.order))})
    return pd.DataFrame({"auc": ranks, "rates": values.isin(_plain(reader.positive))}).astype(float).where(rated)


def reader_table(predictions: pd.DataFrame, sets: Sequence[ScoreSet], reader: Reader | None) -> pd.DataFrame:
    """An order gives AUCs to compare. Positive values give rates, beside the model's at its own threshold."""
    if reader is None:
        return pd.DataFrame()
    opinions = _opinions(predictions, reader)
    # A breast takes its most suspicious assessment.
    of_breasts = opinions.groupby(
        [*(predictions[key] for key in ("task", "strategy", "run")), breast_keys(predictions)]
    )
    by_breast, records = of_breasts.transform("max"), []
    for one in (one for one in sets if one.is_binary):
        own = (by_breast if one.level == BREAST else opinions).loc[one.rows.index]
        for kind in ["auc"] * bool(reader.order) + ["rates"] * bool(reader.positive):
            paired = replace(one, rows=one.rows.assign(opinion=own[kind]).dropna(subset="opinion"))
            place = {"task": one.task, "strategy": one.strategy, "level": one.level, "note": ""}
            counts = {"paired": len(paired.rows), "unrated": len(one.rows) - len(paired.rows)}
            records += [place | counts | test for test in _tests(paired, kind)]
    table = pd.DataFrame(records, columns=[*_COLUMNS, "paired", "unrated", "note"])
    table["p_adjusted"] = table.groupby(["level", "metric"])["p"].transform(lambda p: holm(p.to_numpy(float)))
    return table


def _tests(one: ScoreSet, kind: str) -> Iterator[dict[str, Any]]:
    undecided = "not estimable: there are no decisions" * bool(kind == "rates" and one.rows["decision"].isna().any())
    if reason := one.why_not_estimable() or undecided:
        yield {"metric": "auc" if kind == "auc" else "sensitivity", "note": reason}
        return
    runs, by_run = one.scored(), [rows for _, rows in one.rows.groupby("run", sort=False)]
    if kind == "auc":
        theirs = [replace(run, scores=rows[["opinion"] * 2].to_numpy()) for run, rows in zip(runs, by_run, strict=True)]
        yield {"metric": kind, "model": mean_auc(runs), "reader": mean_auc(theirs)} | delong_test(
            runs, theirs
        )._asdict()
        return
    for metric, truth in (("sensitivity", 1), ("specificity", 0)):
        right = [(rows[["decision", "opinion"]] == truth).to_numpy(float) for rows in by_run]
        model, reader = np.mean([one[run.truth == truth].mean(0) for one, run in zip(right, runs, strict=True)], axis=0)
        test = mean_difference(runs, [one[:, 0] - one[:, 1] for one in right], truth)
        yield {"metric": metric, "model": model, "reader": reader} | test._asdict()


def _plain(values: pd.Series | Sequence[str]) -> pd.Series:
    return comparable_ids(pd.Series(values, dtype=str).fillna(""))
