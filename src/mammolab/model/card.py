"""The model card, for whoever receives a model. It names no patient or file."""

import pandas as pd

from mammolab.evaluation.metrics import ALL_RUNS
from mammolab.model.description import Description
from mammolab.report.lineage import network_name
from mammolab.report.numbers import with_interval
from mammolab.report.recipe_words import inputs_in_words, training_in_words

_METRICS = {
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "prevalence": "Prevalence",
}


def model_card(
    about: Description, counts: pd.DataFrame, metrics: pd.DataFrame, *, tested: bool, cautions: list[str]
) -> str:
    """`counts` has the patients and rows of each split and class. `metrics` are this model's own."""
    start, *stages = about.lineage
    members = f"The mean of {count} members, one a fold. " if (count := len(about.readout.members)) > 1 else ""
    readout = about.readout.thresholds | about.readout.prevalences
    parts = [
        f"# {about.strategy}: {' against '.join(about.task.class_names[::-1])}",
        f"**{about.purpose}** It may do worse on other people, scanners and sites than its own; measure it on yours.",
        *(f"> {caution}" for caution in cautions),
        "> It started from a model whose patients are unknown, and may have seen its test patients."
        * (not about.seen_is_complete),
        "## Lineage",
        "\n".join(
            [
                f"- Network: {network_name(about.recipe.network)}",
                f"- Started from: {start}",
                f"- Licence of the starting weights: {about.licence}",
                *(f"- Pre-trained on {stage}" for stage in stages),
                f"- Made by mammolab {about.mammolab}, in run {about.run}",
            ]
        ),
        f"{members}{inputs_in_words(about.recipe)} {training_in_words(about.recipe)}",
        "## Data",
        _markdown(counts),
        "## Performance",
        f"On its {'test patients' if tested else 'validation patients, which is optimistic'}, with 95% intervals.",
        _markdown(_performance(metrics)),
        "## Use",
        f"It scores one {about.level} at a time, with a probability that holds at the prevalence of its calibration."
        + f" Its thresholds were chosen on validation rows, by the rule {about.threshold_rule}." * bool(readout),
        "\n".join(f"- {name.replace('_', ' ').capitalize()}: {value:.3f}" for name, value in readout.items()),
        "```sh\nmammolab predict THIS_FOLDER cohort.csv --out predictions.csv\n"
        "mammolab evaluate predictions.csv --out evaluation\n```",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _performance(metrics: pd.DataFrame) -> pd.DataFrame:
    own = metrics[metrics["metric"].isin(_METRICS) & (metrics["run"] != ALL_RUNS)]
    cells = own.assign(cell=[with_interval(row.value, row.low, row.high) for row in own.itertuples()])
    table = cells.pivot_table("cell", "metric", "level", "first", sort=False).fillna("–").add_prefix("Per ")
    return table.rename(_METRICS).rename_axis("Measure").reset_index()


def _markdown(table: pd.DataFrame) -> str:
    lines = [list(table.columns), ["---"] * table.shape[1], *table.to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
