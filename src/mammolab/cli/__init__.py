"""The command line: parsing arguments and showing errors."""

import errno
import io
import sys
import warnings

from mammolab.cli.commands import app
from mammolab.files.memory import collect_less_often
from mammolab.settings.errors import MammolabError

_MENDS = {
    errno.ENOSPC: " Make room, and run the same command to go on.",
    errno.EDQUOT: " Make room, and run the same command to go on.",
    errno.EACCES: " If another program has it open, close it there.",
}


def main() -> None:
    warnings.filterwarnings("ignore", module="pydicom")  # a fault that matters is reported with its file
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # Windows pipes take a local code page
    collect_less_often()
    try:
        app(prog_name="mammolab")
    except MammolabError as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: there is not enough memory.")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"Error: {place}{error.strerror or error}.{_MENDS.get(error.errno or 0, '')}")
