"""One reader a data set. Each module has `NAME`, `recognises(folder)` and `read(folder, options)`."""

from importlib import import_module
from types import ModuleType

from mammolab.cohort.sources.folder import Folder
from mammolab.settings.errors import StudyError, did_you_mean

# In the order in which they are asked; the last takes anything.
KINDS = ("cbis-ddsm", "mini-ddsm", "rsna", "vindr", "cmmd", "inbreast", "mias", "chest-xray", "classes", "hospital")


def reader_for(folder: Folder, kind: str | None) -> ModuleType:
    if kind is not None and kind not in KINDS:
        raise StudyError(f'--kind must be one of {", ".join(KINDS)}, but is "{kind}".{did_you_mean(kind, KINDS)}')
    readers = (import_module(f"{__name__}.{name.replace('-', '_')}") for name in ([kind] if kind else KINDS))
    return next(reader for reader in readers if kind or reader.recognises(folder))
