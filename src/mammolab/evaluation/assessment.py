"""All the statistics of a table of predictions, for a study and for anyone's scores alike."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from mammolab.evaluation.comparisons import comparison_table
from mammolab.evaluation.metrics import metric_table
from mammolab.evaluation.reader import negative_calls, reader_table
from mammolab.evaluation.score_set import ScoreSet, score_sets
from mammolab.evaluation.subgroups import subgroup_table
from mammolab.settings.evaluation import Evaluation


@dataclass(frozen=True)
class Assessment:
    settings: Evaluation
    sets: list[ScoreSet]
    metrics: pd.DataFrame
    comparisons: pd.DataFrame
    subgroups: pd.DataFrame
    reader: pd.DataFrame
    negative_calls: list[str]
    """The reader's values that were taken as negative."""

    def tables(self) -> dict[str, pd.DataFrame]:
        """Named so that figures from validation rows cannot pass for the test's."""
        prefix = "" if self.settings.test else "validation_"
        return {prefix + name: table for name, table in vars(self).items() if isinstance(table, pd.DataFrame)}


def assess(
    predictions: pd.DataFrame,
    settings: Evaluation,
    *,
    baseline: str,
    seed: int,
    optimistic_rules: Mapping[str, str] | None = None,
) -> Assessment:
    sets, replicates = score_sets(predictions), settings.replicates
    return Assessment(
        settings,
        sets,
        metric_table(sets, replicates=replicates, seed=seed, optimistic_rules=optimistic_rules),
        comparison_table(sets, baseline, replicates=replicates, seed=seed),
        subgroup_table(predictions, sets, settings.subgroups),
        reader_table(predictions, sets, settings.reader),
        negative_calls(predictions, settings.reader) if settings.reader else [],
    )
