"""mammolab init"""

from mammolab.settings.errors import StudyError, did_you_mean
from mammolab.study.presets import PRESETS


def init(preset: str) -> str:
    """A preset's commented study file, to save and edit."""
    if preset not in PRESETS:
        raise StudyError(f'There is no preset "{preset}" ({", ".join(PRESETS)}).{did_you_mean(preset, PRESETS)}')
    return PRESETS[preset].read_text(encoding="utf-8")
