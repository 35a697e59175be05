import os

import numpy as np
import pytest
from PIL import Image

from mammolab.imaging import cache
from mammolab.imaging.box import Box
from mammolab.imaging.pipeline import Input
from mammolab.settings.preprocessing import Preprocessing

SETTINGS = Preprocessing(size=16, margin=0, region="lesion")


@pytest.fixture
def ramp(tmp_path):
    Image.fromarray(np.arange(40 * 60, dtype=np.uint16).reshape(40, 60)).save(tmp_path / "ramp.pgm")
    return tmp_path / "ramp.pgm"


def prepare(path, box=None, settings=SETTINGS):
    return cache.prepare_all([Input(path, box)], settings)[0]


def test_a_box_is_cut_exactly_and_keeps_16_bits(ramp):
    np.testing.assert_array_equal(prepare(ramp, Box(5, 3, 16, 16)).pixels(), np.asarray(Image.open(ramp))[3:19, 5:21])


def test_a_box_partly_outside_is_padded_from_the_edge(ramp):
    expected = np.pad(np.asarray(Image.open(ramp))[:12, :10], ((4, 0), (6, 0)), "edge")
    np.testing.assert_array_equal(prepare(ramp, Box(-6, -4, 16, 16)).pixels(), expected)


def test_a_box_wholly_outside_is_an_error(ramp):
    assert "outside the image of 60×40" in str(prepare(ramp, Box(60, 0, 16, 16)))


def test_the_margin_is_on_each_side_of_the_longer_one():
    assert Box(10, 20, 40, 20).with_margin(0.25).widened_to((16, 16)) == (0, 0, 60, 60)


def test_a_second_time_decodes_nothing(ramp, monkeypatch):
    first = prepare(ramp)
    monkeypatch.setattr(cache, "Preparation", None)
    assert prepare(ramp) == first


def test_a_changed_file_is_noticed_even_with_its_old_date(ramp):
    first, stat = prepare(ramp), ramp.stat()
    ramp.write_bytes(ramp.read_bytes()[:-2000] + bytes(2000))
    os.utime(ramp, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert prepare(ramp).content != first.content


def test_a_truncated_entry_is_made_again(ramp):
    first = prepare(ramp)
    pixels = first.pixels()
    first.file.write_bytes(first.file.read_bytes()[:-9])
    np.testing.assert_array_equal(prepare(ramp).pixels(), pixels)
