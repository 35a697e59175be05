"""The tables that say what a search did."""

import json
from typing import Any

import pandas as pd

from mammolab.settings.lesion_cnn import LesionCnn
from mammolab.study.budget import operations
from mammolab.study.search import Entry, Halving


def trial_table(searches: list[Halving]) -> pd.DataFrame:
    """One row a candidate and rung. The columns after `failure` are what was drawn."""
    return pd.DataFrame(
        _place(entry)
        | {
            "epochs": entry.job.recipe.training.epochs,
            "state": entry.state,
            "chosen_for": " and ".join(entry.chosen_for),
            "validation_auc": entry.merit.get("auc"),
            "validation_f2": entry.merit.get("f2"),
            "operations": operations(entry.job),
            "seconds": outcome.history["seconds"].sum() if (outcome := entry.job.outcome()) and entry.merit else None,
            "job": entry.job.key,
            "failure": entry.failure,
        }
        | _as_columns(search.contest.choices[entry.trial - 1])
        for search in searches
        for entry in sorted(search.entries, key=lambda entry: (entry.rung, entry.trial))
    )


def trial_score_table(searches: list[Halving]) -> pd.DataFrame:
    """Each candidate's validation scores from the last rung that it finished, on two-class tasks."""
    tables = []
    for search in searches:
        for entry in {entry.trial: entry for entry in search.entries if "f2" in entry.merit}.values():
            outcome, rows = entry.job.outcome(), search.contest.trials[entry.trial - 1].rows["validation"]
            assert outcome is not None
            scores = {"id": rows["id"], "truth": entry.job.validation.classes, "score": outcome.validation_scores[:, 1]}
            tables.append(pd.DataFrame(_place(entry) | scores))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _place(entry: Entry) -> dict[str, object]:
    contest = entry.contest
    return {"search": contest.name, "task": contest.task, "run": contest.run, "trial": entry.trial, "rung": entry.rung}


def _as_columns(choices: dict[str, Any]) -> dict[str, object]:
    columns = dict(choices)
    if isinstance(network := choices.get("network"), LesionCnn):
        drawn = network.model_dump() | {"last_map": network.last_map(choices["preprocessing.size"])}
        columns = {f"network.{name}": part for name, part in drawn.items()} | columns
        del columns["network"]
    return {key: json.dumps(one) if isinstance(one, tuple | list | dict) else one for key, one in columns.items()}
