"""A user's own network, named as module:function. Free of torch."""

import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from mammolab.files.digest import digest
from mammolab.settings.errors import StudyError


def import_function(name: str, folders: Sequence[Path]) -> Callable:
    """From `folders`, or from what is installed."""
    module, _, function = name.partition(":")
    search = sys.path[:]
    sys.path[:0] = [str(folder) for folder in folders]
    try:
        importlib.invalidate_caches()
        return getattr(importlib.import_module(module), function)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise StudyError(f'The network "{name}" cannot be imported: {error}.') from None
    finally:
        sys.path[:] = search


@dataclass(frozen=True)
class OwnNetwork:
    """It imports its function when called, so that it can be sent to another process."""

    name: str
    folders: tuple[Path, ...]
    source: str
    """A digest of the function's whole module, which holds its classes; in a notebook, of the function alone."""
    in_main: Callable | None = None
    """The function itself, if it is a script's or a notebook's, which no worker can import."""

    @classmethod
    def find(cls, name: str, folders: Sequence[Path]) -> Self:
        function = import_function(name, folders)
        module = inspect.getmodule(function)
        try:
            source = inspect.getsource(module if module and hasattr(module, "__file__") else function)
        except (OSError, TypeError):
            raise StudyError(f"The source of {name} is not at hand; define it in a .py file.") from None
        return cls(name, tuple(folders), digest(source), function if name.startswith("__main__:") else None)

    def __call__(self, outputs: int) -> Any:
        return (self.in_main or import_function(self.name, self.folders))(outputs)
