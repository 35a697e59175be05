"""A DICOM file's stored values, by the fastest decoder that is not under the GPL."""

import io

import imagecodecs
import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import get_frame
from pydicom.pixels import pixel_array
from pydicom.pixels.utils import get_j2k_parameters

from mammolab.settings.errors import ImageError


def is_multiresolution(dataset: Dataset) -> bool:
    return dataset.file_meta.TransferSyntaxUID in uid.JPEG2000TransferSyntaxes and not _is_colour(dataset)


def decode(dataset: Dataset) -> np.ndarray:
    """Rows × columns of unsigned bit patterns."""
    syntax, shape = dataset.file_meta.TransferSyntaxUID, (dataset.Rows, dataset.Columns)
    samples = 3 if _is_colour(dataset) else 1
    if not syntax.is_compressed:
        pixels = pixel_array(dataset, correct_unused_bits=False, view_only=True)
    elif syntax in uid.RLETransferSyntaxes:
        kind = np.dtype(f"u{dataset.BitsAllocated // 8}")
        planes = np.frombuffer(imagecodecs.dicomrle_decode(_frame(dataset), kind), kind)
        pixels = planes.reshape(samples, *shape).transpose(1, 2, 0)
    elif syntax in uid.JPEG2000TransferSyntaxes:
        _open_jpeg2000(frame := _frame(dataset), shape)
        pixels = imagecodecs.jpeg2k_decode(frame)
    elif syntax in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes):
        codec = imagecodecs.jpeg8_decode if syntax in uid.JPEGTransferSyntaxes else imagecodecs.jpegls_decode
        # A stream that claims more pixels than its header does not fit, and is refused unread.
        pixels = codec(_frame(dataset), out=np.empty(2 * samples * shape[0] * shape[1], np.uint8).data)  # type: ignore[arg-type]
    else:
        raise ImageError(f"its transfer syntax, {syntax.name}, is not one for still images")
    if pixels.shape[:2] != shape:
        raise ImageError(f"its header says {shape[1]}×{shape[0]} pixels, but it holds another size")
    if pixels.ndim == 3:
        pixels = pixels[..., 0]  # grey saved as colour, whether as RGB or as luminance
    return np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("=")).view(f"u{pixels.itemsize}")


def decode_reduced(dataset: Dataset, halvings: int) -> np.ndarray | None:
    """JPEG 2000 at a fraction of its resolution and cost, or None if it has too few levels."""
    frame, shape = _frame(dataset), (dataset.Rows, dataset.Columns)
    image = _open_jpeg2000(frame, shape)
    # Pillow's own `reduce` rounds the size to nearest, and fails wherever the standard's rounding up differs.
    size = tuple(-(-side >> halvings) for side in image.size)
    tile = image.tile[0]  # type: ignore[attr-defined]
    image._size = size  # type: ignore[assignment]
    image.tile = [tile._replace(extents=(0, 0, *size), args=(tile.args[0], halvings, *tile.args[2:]))]  # type: ignore[attr-defined]
    try:
        image.load()
    except OSError:
        return None
    pixels, stream = np.asarray(image), get_j2k_parameters(frame)
    # Pillow moves values to the top of 8 or 16 bits, and makes signed ones positive.
    pixels = pixels >> (8 * pixels.itemsize - stream["precision"])
    return pixels - pixels.dtype.type(1 << (stream["precision"] - 1)) if stream["is_signed"] else pixels


def _open_jpeg2000(frame: bytes, shape: tuple[int, int]) -> Image.Image:
    image = Image.open(io.BytesIO(frame), formats=["JPEG2000"])
    if image.size[::-1] != shape:
        raise ImageError(f"its header says {shape[1]}×{shape[0]} pixels, but it holds {image.width}×{image.height}")
    return image


def _frame(dataset: Dataset) -> bytes:
    return get_frame(dataset.PixelData, 0, number_of_frames=1)


def _is_colour(dataset: Dataset) -> bool:
    return (dataset.get("SamplesPerPixel") or 1) > 1
