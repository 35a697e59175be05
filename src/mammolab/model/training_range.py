"""Whether an input is like those that a model was trained on. It catches gross mistakes, not subtle shifts."""

from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import Self

import cv2
import numpy as np
import pandas as pd

from mammolab.imaging.cache import Cached
from mammolab.imaging.grey import as_float
from mammolab.imaging.resample import resize
from mammolab.settings.record import Record

_MOST_INPUTS_MEASURED, _SIDE = 1000, 64
_WORDS = {
    "air": ("less air", "more air"),
    "brightness": ("a darker image", "a brighter image"),
    "contrast": ("less contrast", "more contrast"),
    "sharpness": ("more blur", "more noise or sharper edges"),
}
_LEAST_AIR_AROUND_A_BREAST = 0.3


class TrainingRange(Record):
    ranges: dict[str, tuple[float, float]]

    @classmethod
    def of(cls, training: Sequence[Cached]) -> Self:
        traits = pd.DataFrame(map(_traits, Random(0).sample(training, min(len(training), _MOST_INPUTS_MEASURED))))
        # The fewer there are, the further an ordinary input can lie beyond them.
        slack = (traits.max() - traits.min()) * max(0.1, 3 / len(traits) ** 0.5)
        low, high = (traits.min() - slack).round(3), (traits.max() + slack).round(3)
        return cls(ranges={name: (low[name], high[name]) for name in _WORDS})

    def unlike(self, entry: Cached, *, is_taken_for_a_crop: bool) -> str:
        traits = _traits(entry)
        if is_taken_for_a_crop and _is_whole(entry, traits):
            return "it looks like a whole mammogram, but this model needs a lesion's box or crop"
        found = [
            _WORDS[name][traits[name] > high]
            for name, (low, high) in self.ranges.items()
            if not low <= traits[name] <= high
        ]
        return f"{', '.join(found)} than in training" if found else ""


def is_a_whole_mammogram(entry: Cached) -> bool:
    return _is_whole(entry, _traits(entry))


def _is_whole(entry: Cached, traits: dict[str, float]) -> bool:
    return traits["air"] > _LEAST_AIR_AROUND_A_BREAST and entry.whole().shows_a_whole_breast()


@lru_cache(maxsize=1 << 16)  # a study's models share their rows
def _traits(entry: Cached) -> dict[str, float]:
    image = as_float(resize(entry.pixels(), (_SIDE, _SIDE)))
    darkest, brightest = np.quantile(image, [0.01, 0.99])
    smooth, smoother = (cv2.GaussianBlur(image, (0, 0), width) for width in (1, 4))
    return {
        "air": float(np.mean(image <= darkest + 0.05 * (brightest - darkest))),
        "brightness": float(image.mean()),
        "contrast": float(np.log10(image.std() + 1e-3)),
        "sharpness": float(np.log10(((image - smooth).std() + 1e-4) / ((smooth - smoother).std() + 1e-4))),
    }
