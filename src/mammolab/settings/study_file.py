"""A study as TOML: reading it with the command line's changes, and writing it resolved."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from mammolab.settings.errors import StudyError
from mammolab.settings.strategy import is_path
from mammolab.settings.study import Study

_PLAIN_WORDS = {
    "tuple_type": "should be a list in square brackets",
    "model_type": "should be a table",
    "dict_type": "should be a table",
}


def read_study(path: Path, *, data: Mapping[str, str | Path], settings: Mapping[str, object]) -> Study:
    """Paths in the file are relative to it; those in `data` and `settings`, to the working folder."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise StudyError(f"{path.name} is not UTF-8 text; save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise StudyError(
            f"{path.name} is not valid TOML: {error}. "
            'Text needs straight quotes ("), paths need "/", and decimals a point.'
        ) from None
    document.setdefault("name", path.stem)
    _anchor_paths(document, path.parent)
    for key, value in {**settings, **{f"data.{name}": str(file) for name, file in data.items()}}.items():
        _assign(document, key, value)
    _anchor_paths(document, Path.cwd())
    try:
        return Study.model_validate(document)
    except ValidationError as error:
        raise StudyError(explain(error, path.name)) from None


def parse_value(text: str) -> object:
    """The VALUE of `--set KEY=VALUE`: TOML where it is that, else plain text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def resolved_toml(study: Study) -> str:
    """Every default written out. Strategies keep only their own keys, so the file can be edited and run."""
    document = study.model_dump(mode="json", exclude_none=True, exclude=None if study.searches else {"search"})
    del document["compute"]["cluster"]  # it may be gone, or another's, when the file is run again
    for name, strategy in study.strategies.items():
        own = strategy.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        settled = {"network": document["strategies"][name].get("network"), "weights": strategy.start}
        document["strategies"][name] = own if strategy.select else own | settled
    return tomli_w.dumps(document)


def explain(error: ValidationError, file: str) -> str:
    lines = []
    for fault in error.errors():
        place = ".".join(
            str(part) for part in fault["loc"] if "[" not in str(part) and not str(part).startswith("constrained-")
        )
        if fault["type"] == "value_error":
            cause = str(fault["ctx"]["error"])
        elif fault["type"] == "missing":
            cause = "is required"
        else:
            cause = f"{_PLAIN_WORDS.get(fault['type'], fault['msg'])}, but is {fault['input']!r}"
        lines.append(f"{file}{', ' + place if place else ''}: {cause}")
    return "\n".join(dict.fromkeys(lines))


def _assign(document: dict[str, Any], key: str, value: object) -> None:
    *parents, last = key.split(".")
    table: Any = document
    for number, part in enumerate(parents):
        if isinstance(table, list):
            if not (part.isdigit() and int(part) < len(table)):
                raise StudyError(f"Cannot set {key}: {parents[number - 1]} has {len(table)} entries, counted from 0.")
            table = table[int(part)]
        else:
            table = table.setdefault(part, {})
        if not isinstance(table, dict if number == len(parents) - 1 else dict | list):
            raise StudyError(f'Cannot set {key}: "{part}" is a value, not a table.')
    table[last] = value


def _anchor_paths(document: dict[str, Any], folder: Path) -> None:
    def table(value: object) -> dict[str, Any]:
        return value if isinstance(value, dict) else {}

    places = [(table(document.get(name)), key) for name in ("data", "weights") for key in table(document.get(name))]
    places += [(table(strategy), "weights") for strategy in table(document.get("strategies")).values()]
    for owner, key in places:
        if isinstance(file := owner.get(key), str | Path) and is_path(str(file)):
            path = folder / Path(str(file).replace("\\", "/")).expanduser()
            owner[key] = str(path.parent.resolve() / path.name)  # a link keeps its name, which tells its format
