"""DICOM's steps from stored values to grey (PS3.3 C.11), joined into one look-up table.

Each step maps the values that a pixel can have, so its cost does not depend on the image's size.
"""

import numpy as np
from pydicom import Dataset

from mammolab.imaging.dicom_file import first, is_raw, text
from mammolab.imaging.grey import WHITE
from mammolab.settings.errors import ImageError


def display_table(dataset: Dataset, pixels: np.ndarray | None = None) -> np.ndarray:
    """uint16 grey for each 16-bit pattern: tissue bright, padding black. A raw image needs its `pixels`."""
    values = _stored_values(dataset)
    padding = _is_padding(dataset, values)
    if is_raw(dataset) and pixels is not None:
        sample = pixels[::4, ::4].ravel().astype(int) % len(values)
        grey = _from_raw(dataset, values, values[sample[~padding[sample]]])
    else:
        grey = _values_of_interest(dataset, _modality(dataset, values))
        inverse = text(dataset, "PresentationLUTShape").upper() == "INVERSE"
        if inverse or text(dataset, "PhotometricInterpretation") == "MONOCHROME1":
            grey = 1 - grey
    table = np.rint(np.where(padding, 0, grey.clip(0, 1)) * WHITE).astype(np.uint16)
    return np.resize(table, WHITE + 1)  # repeated, so that bits above the stored ones are ignored


def is_gradual(dataset: Dataset, table: np.ndarray) -> bool:
    """Whether stored values may be averaged before the look-up: not where black lies next to white."""
    steps = np.diff(table[np.sort(_stored_values(dataset))].astype(int))
    return not is_raw(dataset) and bool(np.abs(steps).max() < WHITE / 8)


def _stored_values(dataset: Dataset) -> np.ndarray:
    count = 1 << int(first(dataset, "BitsStored") or dataset.BitsAllocated)
    values = np.arange(count)
    return np.where(values >= count // 2, values - count, values) if first(dataset, "PixelRepresentation") else values


def _is_padding(dataset: Dataset, values: np.ndarray) -> np.ndarray:
    ends = [first(dataset, keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    if ends[0] is None:
        return np.zeros(len(values), bool)
    # Writers confuse US and SS here, so only the bits count.
    signed = bool(first(dataset, "PixelRepresentation"))
    numbers = [int.from_bytes(end, "little") if isinstance(end, bytes) else end for end in ends if end is not None]
    limits = np.array(numbers).astype(np.int16 if signed else np.uint16)
    return (values >= limits.min()) & (values <= limits.max())


def _modality(dataset: Dataset, values: np.ndarray) -> np.ndarray:
    if (item := first(dataset, "ModalityLUTSequence")) and first(item, "LUTData") is not None:
        return _look_up(item, values)[0]
    return values * float(first(dataset, "RescaleSlope") or 1) + float(first(dataset, "RescaleIntercept") or 0)


def _values_of_interest(dataset: Dataset, values: np.ndarray) -> np.ndarray:
    """0–1, by the first VOI LUT, else the first window, else the whole range that values can have."""
    if (item := first(dataset, "VOILUTSequence")) and first(item, "LUTData") is not None:
        looked_up, largest = _look_up(item, values)
        return looked_up / largest
    centre, width = first(dataset, "WindowCenter"), first(dataset, "WindowWidth")
    if centre is None or width is None:
        item = first(dataset, "ModalityLUTSequence")
        low, high = (0, _look_up(item, values)[1]) if item else (values.min(), values.max())
        return (values - low) / (high - low)
    return _window(values, float(centre), float(width), text(dataset, "VOILUTFunction").upper() or "LINEAR")


def _window(values: np.ndarray, centre: float, width: float, function: str) -> np.ndarray:
    if width <= 0:
        raise ImageError(f"its Window Width must be above 0, but is {width:g}")
    if function == "LINEAR":
        return (values - (centre - 0.5)) / max(width - 1, 1e-9) + 0.5
    if function == "LINEAR_EXACT":
        return (values - centre) / width + 0.5
    if function == "SIGMOID":
        return 0.5 + np.tanh(2 * (values - centre) / width) / 2
    raise ImageError(f'its VOI LUT Function must be LINEAR, LINEAR_EXACT or SIGMOID, but is "{function}"')


def _look_up(item: Dataset, values: np.ndarray) -> tuple[np.ndarray, int]:
    """The table's output for each value, and the largest output that its depth allows."""
    count, start, bits = item.LUTDescriptor
    count, data = count % 65536 or 65536, item.LUTData
    if isinstance(data, bytes):
        wide = "<u2" if item.original_encoding[1] is not False else ">u2"
        data = np.frombuffer(data, wide if len(data) >= 2 * count else "u1")
    entries = np.atleast_1d(np.asarray(data))[:count].astype(np.uint16)
    if start >= 32768 and values.min() < 0:
        start -= 65536
    largest = (1 << max(bits, int(entries.max()).bit_length())) - 1
    return entries[(values - start).clip(0, len(entries) - 1).astype(int)].astype(float), largest


def _from_raw(dataset: Dataset, values: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """As LIBRA: the logarithm of the X-ray intensity, inverted and squared."""

    def attenuation(stored: np.ndarray) -> np.ndarray:
        logarithmic = text(dataset, "PixelIntensityRelationship").upper() == "LOG"
        signal = stored.astype(float) if logarithmic else np.log(np.maximum(stored, 1))
        return signal if first(dataset, "PixelIntensityRelationshipSign") == -1 else -signal

    # Quantiles, so that a few dead pixels do not set the range.
    air, densest = np.quantile(attenuation(sample), [0.0002, 0.9998]) if len(sample) else (0, 0)
    return ((attenuation(values) - air) / max(densest - air, 1e-9)).clip(0) ** 2
