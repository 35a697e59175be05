"""The rule by which a threshold is chosen on validation rows."""

import re
from typing import Annotated

from pydantic import AfterValidator


def check_threshold_rule(rule: str) -> str:
    tidy = rule.lower().replace(" ", "")
    if not re.fullmatch(r"f1|f2|(sensitivity|specificity)=(0?\.\d*[1-9]\d*|1(\.0*)?)", tidy):
        raise ValueError(
            f'"{rule}" is no threshold rule; use "f1", "f2", or a share such as "sensitivity=0.9" or "specificity=0.9"'
        )
    return tidy


ThresholdRule = Annotated[str, AfterValidator(check_threshold_rule)]
