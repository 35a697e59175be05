"""mammolab predict"""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from mammolab.cohort.inputs import Scorable
from mammolab.files.outputs import refuse_other_file, write_table
from mammolab.model.model import load_model
from mammolab.settings.errors import ImageError


def predict(
    model: str | Path,
    inputs: Scorable,
    *,
    out: str | Path,
    explain: str | Path | None = None,
    network: str | Callable | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Score `inputs` with a saved model, and write the table, which `evaluate` can read.

    `explain` is a folder for heat maps. A model of your own network needs `network`, as `load_model` does.
    """
    refuse_other_file(Path(out), columns="unlike,problem", overwrite=overwrite)
    predictions = load_model(model, network=network).predict(inputs, explain=explain, overwrite=overwrite)
    if (predictions["problem"] != "").all():
        first = predictions.iloc[0]
        raise ImageError(f"Nothing could be scored. {first['path']}: {first['problem']}.")
    write_table(Path(out), predictions, overwrite=overwrite)
    return predictions
