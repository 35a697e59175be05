"""The command line: parsing arguments and showing errors."""

import sys
import warnings

from mammolab.cli.commands import app
from mammolab.files.memory import collect_less_often
from mammolab.settings.errors import MammolabError


def main() -> None:
    warnings.filterwarnings("ignore", module="pydicom")  # a fault that matters is reported with its file
    collect_less_often()
    try:
        app(prog_name="mammolab")
    except MammolabError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
