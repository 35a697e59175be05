"""A model's folder: model.json and weights.safetensors. It names no patient and no source file."""

import json
import shutil
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from mammolab.files.atomic import replacing, write_text
from mammolab.files.digest import file_digest
from mammolab.settings.errors import ModelError
from mammolab.settings.recipe import Recipe
from mammolab.settings.record import Record
from mammolab.settings.study_file import explain
from mammolab.settings.task import Task

MODEL_FORMAT = 1
DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"


class Description(Record):
    format: int = MODEL_FORMAT
    purpose: str = "For research, not for diagnosis."
    mammolab: str
    strategy: str
    run: int
    lineage: tuple[str, ...]
    leaky: bool
    seen_is_complete: bool
    """False if it started from an earlier model whose patients were unknown."""
    task: Task
    level: Literal["lesion", "image", "breast"]
    recipe: Recipe
    threshold_rule: str
    thresholds: dict[str, float]
    weights_digest: str
    seen_digest: str
    """Of the run folder's seen.csv, to know that file again."""


def save_model(folder: Path, description: Description, weights: Path) -> None:
    saved = folder / WEIGHTS
    if not (saved.is_file() and file_digest(saved) == description.weights_digest):
        with replacing(saved) as scratch:
            shutil.copyfile(weights, scratch)
    write_text(folder / DESCRIPTION, description.model_dump_json(indent=2))


def read_description(folder: Path) -> Description:
    file = folder / DESCRIPTION
    if not file.is_file():
        inside = sorted(folder.glob(f"models/*/*/{DESCRIPTION}")) or sorted(folder.glob(f"*/{DESCRIPTION}"))
        hint = f" Try {inside[0].parent}." if inside else " Models lie in RUN/models/<strategy>/<task>."
        raise ModelError(f"{folder} is not a model: it has no {DESCRIPTION}.{hint}")
    try:
        saved = json.loads(file.read_text(encoding="utf-8"))
        if saved["format"] > MODEL_FORMAT:
            raise ModelError(
                f"{folder} is a model of format {saved['format']}, but this mammolab reads up to "
                f"{MODEL_FORMAT}. Upgrade mammolab."
            )
        description = Description.model_validate(saved)
    except ValidationError as error:
        raise ModelError(f"The model in {folder} is damaged. {explain(error, DESCRIPTION)}") from None
    except (ValueError, KeyError, TypeError):
        raise ModelError(f"{file} is damaged; copy the model again.") from None
    if not (folder / WEIGHTS).is_file() or file_digest(folder / WEIGHTS) != description.weights_digest:
        raise ModelError(f"{folder / WEIGHTS} is missing or damaged; copy the model again.")
    return description
