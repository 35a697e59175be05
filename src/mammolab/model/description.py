"""A model's folder: model.json, its weights and its card. It names no patient and no source file."""

import json
import shutil
from pathlib import Path
from typing import Literal, Self

from pydantic import ValidationError, model_validator

from mammolab.files.atomic import replacing, write_text
from mammolab.files.digest import file_digest
from mammolab.model.readout import Readout
from mammolab.model.training_range import TrainingRange
from mammolab.settings.errors import ModelError
from mammolab.settings.preprocessing import Preprocessing
from mammolab.settings.recipe import Recipe
from mammolab.settings.record import Record
from mammolab.settings.study_file import explain
from mammolab.settings.task import Task

MODEL_FORMAT = 1
DESCRIPTION, _CARD = "model.json", "card.md"
_WEIGHTS, _FURTHER_WEIGHTS = "weights.safetensors", "weights-[0-9]*.safetensors"

Level = Literal["lesion", "image", "breast"]


class Description(Record):
    format: int = MODEL_FORMAT
    purpose: str = "For research, not for diagnosis."
    mammolab: str
    libraries: dict[str, str]
    pipeline: int
    """The version of the steps from a file to pixels. A release that changes them must keep this one's."""
    strategy: str
    task_name: str
    run: int
    lineage: tuple[str, ...]
    licence: str
    """Of the starting weights."""
    leaky: bool
    seen_is_complete: bool
    """False if it started from an earlier model whose patients were unknown."""
    task: Task
    level: Level
    recipe: Recipe
    threshold_rule: str
    readout: Readout
    training_range: TrainingRange
    weights_digests: tuple[str, ...]
    seen_digest: str
    """Of the run folder's record of who was seen, to know it again."""

    @model_validator(mode="after")
    def _members_match(self) -> Self:
        classes = [len(member.offsets) for member in self.readout.members]
        if not classes or classes != [len(self.task.groups)] * len(self.weights_digests):
            raise ValueError("its calibrations do not match its members and classes")
        return self


def level_of(preprocessing: Preprocessing, *, of_lesions: bool) -> Level:
    """What a scored row stands for."""
    if preprocessing.views != "single":
        return "breast"
    return "lesion" if of_lesions or preprocessing.region == "lesion" else "image"


def weights_files(folder: Path, description: Description) -> list[Path]:
    """One a member."""
    others = range(2, len(description.weights_digests) + 1)
    return [folder / _WEIGHTS, *(folder / f"weights-{number}.safetensors" for number in others)]


def save_model(folder: Path, description: Description, weights: list[Path], card: str) -> None:
    files = weights_files(folder, description)
    for source, saved, wanted in zip(weights, files, description.weights_digests, strict=True):
        if not _is_whole(saved, wanted):
            with replacing(saved) as scratch:
                shutil.copyfile(source, scratch)
    for stale in set(folder.glob(_FURTHER_WEIGHTS)) - set(files):
        stale.unlink()
    write_text(folder / _CARD, card)
    write_text(folder / DESCRIPTION, description.model_dump_json(indent=2))


def remove_model(folder: Path) -> None:
    """Only its own files."""
    for file in (folder / DESCRIPTION, folder / _CARD, folder / _WEIGHTS, *folder.glob(_FURTHER_WEIGHTS)):
        file.unlink(missing_ok=True)


def _is_whole(file: Path, digest: str) -> bool:
    return file.is_file() and file_digest(file) == digest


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
    for weights, wanted in zip(weights_files(folder, description), description.weights_digests, strict=True):
        if not _is_whole(weights, wanted):
            raise ModelError(f"{weights} is missing or damaged; copy the model again.")
    return description
