import cv2
import numpy as np
import pytest
from dicoms import film, write_dicom
from PIL import Image
from pydicom import uid

from mammolab.imaging import dicom_image
from mammolab.imaging.box import Box
from mammolab.imaging.grey import as_bytes, clahe, look_up, tone_table
from mammolab.imaging.pipeline import Preparation
from mammolab.imaging.resample import resample
from mammolab.settings.errors import ImageError
from mammolab.settings.preprocessing import Preprocessing
from mammolab.workflows.phantoms import draw_phantom


def prepared(path, box=None, view="", **settings):
    return Preparation(path, Preprocessing(**settings).settled(has_boxes=bool(box))).cut(box, view)


def saved(tmp_path, pixels, name="x"):
    Image.fromarray(np.rint(pixels * 65535).astype(np.uint16)).save(tmp_path / f"{name}.png")
    return tmp_path / f"{name}.png"


@pytest.fixture
def phantom():
    return draw_phantom(np.random.default_rng(0), suspicion=1, side="L", view="MLO")


# Pillow's own reduction fails on the first of these sizes.
@pytest.mark.parametrize("shape", [(3001, 1801), (2776, 2082)])
@pytest.mark.parametrize(("box", "size"), [(None, 227), (Box(300, 900, 600, 700), 96)])
@pytest.mark.parametrize("syntax", [uid.JPEG2000Lossless, uid.ExplicitVRLittleEndian])
def test_reduced_decoding_stays_close_to_the_full(tmp_path, monkeypatch, shape, box, size, syntax):
    tags = {"WindowCenter": 2000, "WindowWidth": 3000, "VOILUTFunction": "SIGMOID"}
    path = write_dicom(tmp_path / "x", film(*shape), syntax=syntax, **tags)
    full = dicom_image.DicomImage(path).pixels(0)
    if syntax.is_compressed:
        monkeypatch.setattr(dicom_image, "decode", None)
    ours = prepared(path, box, size=size, mask=False, orient=False)
    error = np.abs(ours.pixels / 65535 - resample(full, ours.window, (size, size), black_outside=not box) / 65535)
    assert error.mean() < 1.5 / 255


def test_a_breast_is_cropped_masked_and_turned_by_its_pixels(tmp_path, phantom):
    labelled = phantom.pixels.copy()
    labelled[10:30, 240:280] = 1
    left, right = (
        prepared(saved(tmp_path, pixels, name), size=(96, 64))
        for name, pixels in (("l", labelled), ("r", labelled[:, ::-1]))
    )
    assert (left.flipped, right.flipped) == (False, True)
    assert np.abs(left.pixels / 65535 - right.pixels / 65535).mean() < 0.01
    assert left.pixels.max() < 0.95 * 65535 and not left.pixels[~left.mask].any()
    assert max(Box.around(left.mask).width / 64, Box.around(left.mask).height / 96) > 0.97


def test_a_box_moves_with_the_flip(tmp_path, phantom):
    x, y, width, height = phantom.box
    mirrored = Box(phantom.pixels.shape[1] - x - width, y, width, height)
    left = prepared(saved(tmp_path, phantom.pixels, "l"), phantom.box, orient=True, margin=0)
    right = prepared(saved(tmp_path, phantom.pixels[:, ::-1], "r"), mirrored, orient=True, margin=0)
    np.testing.assert_allclose(left.pixels.astype(int), right.pixels, atol=2)


def test_the_muscle_goes_only_on_request_and_never_from_a_cc_view(tmp_path, phantom):
    path = saved(tmp_path, phantom.pixels)
    area = [
        prepared(path, view=view, region="image", remove_pectoral=asked).mask.sum()
        for view, asked in (("MLO", False), ("CC", True), ("MLO", True))
    ]
    assert area[0] == area[1] > 1.03 * area[2]


def test_stretching_fills_the_frame(tmp_path, phantom):
    assert Box.around(prepared(saved(tmp_path, phantom.pixels), size=64, stretch=True).mask) == (0, 0, 64, 64)


def test_equalisation_in_8_bits_is_opencvs():
    image = film() << 4
    ours = as_bytes(look_up(tone_table(image, bits=8, equalise=True), image))
    np.testing.assert_allclose(ours.astype(int), cv2.equalizeHist(as_bytes(image)), atol=1)


def test_12_bits_in_a_16_bit_file_keep_their_levels():
    dark, bright = (look_up(tone_table(one, bits=8, equalise=True), one) for one in (film(), film() << 4))
    np.testing.assert_array_equal(dark, bright)


def test_padding_takes_no_part_in_equalisation():
    image = np.pad(film() << 4, 1)
    tables = [tone_table(one, bits=16, equalise=True) for one in (image, np.pad(image, 400))]
    np.testing.assert_array_equal(*tables)


def test_clahe_is_opencvs_but_keeps_precision():
    image = film() << 4
    ours = clahe(image, 2)
    np.testing.assert_allclose(ours / 257, cv2.createCLAHE(2, (8, 8)).apply(as_bytes(image)), atol=1)
    assert len(np.unique(ours)) > 2000


def test_a_constant_image_is_refused(tmp_path):
    with pytest.raises(ImageError, match="one constant value"):
        prepared(write_dicom(tmp_path / "x", np.full((50, 50), 7, np.uint16)))
