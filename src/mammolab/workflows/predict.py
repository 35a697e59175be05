"""mammolab predict"""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from mammolab.cohort.inputs import Inputs
from mammolab.files.outputs import write_table
from mammolab.model.model import load_model
from mammolab.networks.own_function import import_function
from mammolab.settings.errors import ImageError


def predict(
    model: str | Path,
    inputs: Inputs,
    *,
    out: str | Path,
    network: str | Callable | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Score `inputs` with a saved model, and write the table, which `evaluate` can read.

    A model of your own network needs `network`: its function, or the name module:function.
    """
    function = import_function(network, [Path.cwd()]) if isinstance(network, str) else network
    predictions = load_model(model, network=function).predict(inputs)
    if (predictions["problem"] != "").all():
        first = predictions.iloc[0]
        raise ImageError(f"Nothing could be scored. {first['path']}: {first['problem']}.")
    write_table(Path(out), predictions, overwrite=overwrite)
    return predictions
