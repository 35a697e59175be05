"""Errors that a user can mend. The command line shows them without a traceback."""

import difflib
from collections.abc import Iterable


class MammolabError(Exception):
    """The message names the place, the cause and, where there is one, the mend."""


class StudyError(MammolabError):
    """A study file or an option is wrong."""


class TableError(MammolabError):
    """A cohort, or a table of outcomes or predictions, is wrong."""


class ImageError(MammolabError):
    """An image cannot be read or prepared."""


class TrainingError(MammolabError):
    """A job could not produce a model."""


class OutOfMemory(TrainingError):
    """It may yet fit with the machine to itself."""


class ClusterError(MammolabError):
    """A cluster cannot be reached, or cannot do the work."""


class ModelError(MammolabError):
    """A model or a file of weights is missing, damaged or does not fit."""


class OutputError(MammolabError):
    """Writing would destroy something."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no choice is close."""
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f' Did you mean "{close[0]}"?' if close else ""


def some(items: Iterable[object], most: int = 5) -> str:
    """The first few items, and how many more there are."""
    words = [str(item) for item in items]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")
