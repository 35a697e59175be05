"""review.html: the masks at a glance, doubtful ones first. It names files, so it stays with the user."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from mammolab.files.atomic import write_text
from mammolab.report.html import render

_PLAUSIBLE_SHOWN = 1000
_ORANGE_AS_BGR = (0, 159, 230)


def rows_to_show(rows: pd.DataFrame) -> pd.DataFrame:
    """All that are doubtful, then an even sample of the rest."""
    plausible = rows[rows["doubts"] == ""]
    return pd.concat([rows[rows["doubts"] != ""], plausible[:: -(-len(plausible) // _PLAUSIBLE_SHOWN) or 1]])


def outlined(thumbnail: np.ndarray, mask: np.ndarray) -> np.ndarray:
    # Brightened, since the skin line is all but black.
    picture = cv2.cvtColor(np.sqrt(thumbnail * np.float32(255)).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(picture, contours, -1, _ORANGE_AS_BGR)


def write_review(path: Path, shown: pd.DataFrame, total: int, exclusions: pd.DataFrame) -> None:
    doubtful = shown["doubts"] != ""
    page = render(
        "review.html",
        doubtful=shown[doubtful].to_dict("records"),
        plausible=shown[~doubtful].to_dict("records"),
        total=total,
        exclusions=exclusions.to_dict("records"),
    )
    write_text(path, page)
