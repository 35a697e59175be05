"""A user's own network, named as module:function. Free of torch."""

import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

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


def source_digest(function: Callable) -> str:
    """Of its whole module, which holds the classes that it uses; in a notebook, of the function alone."""
    module = inspect.getmodule(function)
    try:
        return digest(inspect.getsource(module if module and hasattr(module, "__file__") else function))
    except (OSError, TypeError):
        raise StudyError(f"The source of {function} is not at hand; define it in a .py file.") from None
