"""The study files that come with mammolab."""

from pathlib import Path

from mammolab.settings.errors import StudyError, did_you_mean

PRESETS = {file.stem: file for file in sorted(Path(__file__).parent.glob("*.toml"))}


def find_study(study: str | Path) -> Path:
    """A study file, or else a preset of that name."""
    if Path(study).is_file():
        return Path(study)
    if str(study) in PRESETS:
        return PRESETS[str(study)]
    raise StudyError(
        f'"{study}" is neither a study file nor a preset ({", ".join(PRESETS)}).{did_you_mean(str(study), PRESETS)}'
    )
