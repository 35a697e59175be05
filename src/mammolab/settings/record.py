"""The base of every table in a study file."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator

from mammolab.settings.errors import did_you_mean


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                known = ", ".join(cls.model_fields)
                raise ValueError(f'unknown key "{key}" (known: {known}).{did_you_mean(key, cls.model_fields)}')
        return values

    def overridden_by(self, other: Self) -> Self:
        """This record, with the keys that were written out in `other`."""
        return self.model_copy(update={key: getattr(other, key) for key in other.model_fields_set})


def _check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_+-]{0,63}", name):
        raise ValueError(f'"{name}" will name a folder, so use up to 64 letters, digits, "-", "_" and "+"')
    if re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", name.lower()):
        raise ValueError(f'"{name}" will name a folder, and Windows does not allow that name')
    return name


Name = Annotated[str, AfterValidator(_check_name)]
