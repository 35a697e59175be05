import subprocess

import numpy as np
import pydicom
import pytest
from dicoms import ENCODERS, FILMS, film, item, write_dicom
from PIL import Image
from pydicom import uid
from support import DATA, needs, needs_data

import mammolab
from mammolab.imaging.read import ImageFile
from mammolab.settings.errors import ImageError

WINDOW = {"WindowCenter": 2200, "WindowWidth": 1800}
CURVE = (np.linspace(0, 1, 3000) ** 2 * 4095).astype(np.uint16)


def lut(entries=CURVE, start=500, bits=12, vr="OW"):
    data = entries.tobytes() if vr == "OW" else entries.tolist()
    return [item(LUTDescriptor=("US", [len(entries), start, bits]), LUTData=(vr, data))]


CASES = {
    "no VOI": {},
    "window": WINDOW,
    "several windows": {"WindowCenter": [2200, 100], "WindowWidth": [1800, 50]},
    "narrow window": {"WindowCenter": 2000, "WindowWidth": 9},
    "sigmoid": WINDOW | {"VOILUTFunction": "SIGMOID"},
    "MONOCHROME1": WINDOW | {"PhotometricInterpretation": "MONOCHROME1"},
    "INVERSE": WINDOW | {"PresentationLUTShape": "INVERSE"},
    "both inversions": WINDOW | {"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": "INVERSE"},
    "rescale": {"RescaleSlope": 2, "RescaleIntercept": -1000, "WindowCenter": 3000, "WindowWidth": 4000},
    "rescale alone": {"RescaleSlope": 2, "RescaleIntercept": -1000},
    "modality LUT": {"ModalityLUTSequence": lut(), "WindowCenter": 900, "WindowWidth": 1500},
    "VOI LUT before window": WINDOW | {"VOILUTSequence": lut() + lut(start=0)},
    "VOI LUT as numbers": {"VOILUTSequence": lut(vr="US")},
    "VOI LUT of 8 bits": {"VOILUTSequence": lut(CURVE >> 4, bits=8)},
    "VOI LUT and unit rescale": {"VOILUTSequence": lut(), "RescaleSlope": "1.0", "RescaleIntercept": "0.0"},
    "VOI LUT and MONOCHROME1": {"VOILUTSequence": lut(), "PhotometricInterpretation": "MONOCHROME1"},
}


def by_dcmtk(path, tmp_path):
    header = pydicom.dcmread(path, stop_before_pixels=True)
    voi = ["+Wl", "1"] if header.get("VOILUTSequence") else ["+Wi", "1"] if header.get("WindowWidth") else []
    subprocess.run(["dcmj2pnm", *voi, "--write-16-bit-png", path, tmp_path / "dcmtk.png"], check=True)
    return np.asarray(Image.open(tmp_path / "dcmtk.png")) / 65535


@needs("dcmj2pnm")
@pytest.mark.parametrize("case", CASES)
def test_display_agrees_with_dcmtk(tmp_path, case):
    path = write_dicom(tmp_path / "x", **CASES[case])
    image = mammolab.read_image(path)
    assert image.dtype == np.float32 and image.std() > 0.05
    assert np.abs(image - by_dcmtk(path, tmp_path)).max() < 1 / 255


@needs("dcmj2pnm")
@needs_data
@pytest.mark.parametrize("name", ["cbis-crop", "digital-jpeg-lossless-voi-lut", "film-jpeg-12bit"])
def test_real_files_agree_with_dcmtk(tmp_path, name):
    path = DATA / f"dicom/{name}.dcm"
    image = mammolab.read_image(path)
    not_padding = image > 0 if "digital" in name else np.ones(image.shape, bool)
    assert not_padding.mean() > 0.2
    assert np.abs(image - by_dcmtk(path, tmp_path))[not_padding].max() < 1 / 255


@needs_data
def test_one_real_film_in_two_lossy_syntaxes():
    first, second = (mammolab.read_image(DATA / f"dicom/film-{name}.dcm") for name in ("jpeg2000", "jpeg-12bit"))
    assert np.abs(first - second).mean() < 0.005


@needs("dcmj2pnm")
@pytest.mark.parametrize("encoder", ["dcmcjpeg +e1", "dcmcjpeg +el", "dcmcjpeg +ee", "dcmcjpeg +eb", "dcmcrle"])
def test_dcmtks_own_encodings(tmp_path, encoder):
    subprocess.run([*encoder.split(), write_dicom(tmp_path / "plain", **WINDOW), tmp_path / "x"], check=True)
    assert np.abs(mammolab.read_image(tmp_path / "x") - by_dcmtk(tmp_path / "x", tmp_path)).max() < 1.01 / 255


def test_a_real_rle_film():
    np.testing.assert_allclose(mammolab.read_image(FILMS[0]), pydicom.dcmread(FILMS[0]).pixel_array / 65535, atol=1e-7)


PLAIN = [uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless]


@pytest.mark.parametrize("syntax", [*PLAIN, *ENCODERS], ids=lambda syntax: syntax.name)
@pytest.mark.parametrize("bits", [8, 12])
def test_lossless_syntaxes_give_the_same_pixels(tmp_path, syntax, bits):
    pixels = film() if bits == 12 else (film() >> 4).astype(np.uint8)
    image = mammolab.read_image(write_dicom(tmp_path / "x.DCM", pixels, syntax=syntax, bits=bits))
    np.testing.assert_allclose(image, pixels / (2**bits - 1), atol=1e-5)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEG2000Lossless])
def test_signed_values(tmp_path, syntax):
    path = write_dicom(tmp_path / "x", film().astype(np.int16) - 2048, syntax=syntax)
    np.testing.assert_allclose(mammolab.read_image(path), film() / 4095, atol=1e-5)
    assert ImageFile(path).pixels(1).mean() / 65535 == pytest.approx(film().mean() / 4095, abs=0.01)


def test_linear_exact(tmp_path):
    tags = {"WindowCenter": 2000, "WindowWidth": 4, "VOILUTFunction": "LINEAR_EXACT"}
    image = mammolab.read_image(write_dicom(tmp_path / "x", np.arange(1997, 2003, dtype=np.uint16)[None], **tags))
    np.testing.assert_allclose(image[0], [0, 0, 0.25, 0.5, 0.75, 1], atol=1e-5)


def test_empty_tags_are_absent_and_so_may_others_be(tmp_path):
    empty = dict.fromkeys(("WindowCenter", "WindowWidth", "RescaleSlope", "RescaleIntercept", "VOILUTFunction"), "")
    path = write_dicom(tmp_path / "x", VOILUTSequence=[], Modality=..., SOPClassUID=..., **empty)
    np.testing.assert_allclose(mammolab.read_image(path), film() / 4095, atol=1e-5)


def test_a_file_without_a_preamble(tmp_path):
    dataset = pydicom.dcmread(write_dicom(tmp_path / "x"))
    pydicom.dcmwrite(tmp_path / "y", pydicom.Dataset(dataset), implicit_vr=True, little_endian=True)
    assert b"DICM" not in (tmp_path / "y").read_bytes()[:132]
    np.testing.assert_allclose(mammolab.read_image(tmp_path / "y"), film() / 4095, atol=1e-5)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEG2000Lossless])
def test_white_padding_is_air_and_leaves_no_rim(tmp_path, syntax):
    pixels = np.full((64, 640), 4095, np.uint16)
    pixels[:, :63], pixels[:, 600:] = 1000, 4091
    tags = {"PixelPaddingValue": ("US", 4095), "PixelPaddingRangeLimit": ("US", 4090)}
    path = write_dicom(tmp_path / "x", pixels, syntax=syntax, **tags)
    np.testing.assert_allclose(mammolab.read_image(path), np.where(pixels == 1000, 1000 / 4095, 0), atol=1e-5)
    assert ImageFile(path).pixels(2).max() / 65535 == pytest.approx(1000 / 4095, abs=1e-4)


def test_a_raw_image_is_mapped_as_libra_does(tmp_path):
    attenuation = film() / film().max()
    raw = np.rint(16000 * np.exp(-3 * attenuation)).astype(np.uint16)
    tags = {"PresentationIntentType": "FOR PROCESSING", "PhotometricInterpretation": "MONOCHROME1"}
    image = mammolab.read_image(write_dicom(tmp_path / "x", raw, bits=14, **tags))
    assert np.corrcoef(image.ravel(), attenuation.ravel() ** 2)[0, 1] > 0.999
    assert (image.min(), image.max()) == (0, 1)


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_ordinary_images(tmp_path, suffix, kind):
    top = np.iinfo(kind).max
    pixels = (film() / 4095 * top).astype(kind)
    Image.fromarray(pixels).save(tmp_path / f"x.{suffix}")
    np.testing.assert_allclose(mammolab.read_image(tmp_path / f"x.{suffix}"), pixels / top, atol=1e-7)


def test_grey_saved_as_a_colour_jpeg(tmp_path):
    Image.fromarray((film() >> 4).astype(np.uint8)).convert("RGB").save(tmp_path / "x.jpg", quality=95)
    assert np.abs(mammolab.read_image(tmp_path / "x.jpg") - film() / 4095).mean() < 0.005


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless, *ENCODERS], ids=lambda one: one.name)
def test_a_file_cut_short_or_with_a_false_size_is_an_error(tmp_path, syntax):
    path = write_dicom(tmp_path / "x", syntax=syntax)
    path.write_bytes(path.read_bytes()[:-3000])
    for damaged in (path, write_dicom(tmp_path / "y", syntax=syntax, Rows=400)):
        with pytest.raises(ImageError, match=f"{damaged}: it"):
            mammolab.read_image(damaged)


def test_absurd_sizes_are_refused_from_the_header(tmp_path):
    (tmp_path / "x.pgm").write_bytes(b"P5 9200 9200 255 ")
    for path in (tmp_path / "x.pgm", write_dicom(tmp_path / "x", Rows=60000, Columns=60000)):
        with pytest.raises(ImageError, match="the limit is 80,000,000"):
            mammolab.read_image(path)
