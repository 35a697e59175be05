import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammolab.imaging.box import Box
from mammolab.imaging.resample import resample, resample_mask

sides = st.integers(1, 60)
shapes = st.tuples(sides, sides)
boxes = st.builds(Box, st.integers(-70, 70), st.integers(-70, 70), sides, sides)


def centre(box):
    return box.x + box.width / 2, box.y + box.height / 2


@given(boxes, shapes, st.floats(0, 4))
def test_a_window_holds_its_box_in_the_middle_and_has_the_frames_proportions(box, shape, margin):
    wanted = box.with_margin(margin)
    window = wanted.widened_to(shape)
    assert centre(window) == pytest.approx(centre(box))
    assert window.height / window.width == pytest.approx(shape[0] / shape[1])
    assert min(window.width / wanted.width, window.height / wanted.height) == pytest.approx(1)


@given(boxes, shapes)
def test_a_box_touches_an_image_just_if_they_share_a_pixel(box, shape):
    y, x = np.indices(shape)
    inside = (box.x <= x) & (x < box.x + box.width) & (box.y <= y) & (y < box.y + box.height)
    assert box.touches(shape) == inside.any()
    if inside.sum() == box.width * box.height:
        assert Box.around(inside) == box


@given(st.data(), shapes, shapes, st.booleans())
def test_a_crop_is_that_part_of_the_padded_image_and_its_mask_moves_with_it(data, shape, size, black):
    y, x = (data.draw(st.integers(1 - own, whole - 1)) for own, whole in zip(size, shape, strict=True))
    box, image = Box(x, y, *size[::-1]), np.random.default_rng(0).integers(0, 9, shape, np.uint16)
    expected = np.pad(image, 60, "constant" if black else "edge")[60 + y :, 60 + x :][: size[0], : size[1]]
    np.testing.assert_array_equal(resample(image, box, size, black_outside=black), expected)
    np.testing.assert_array_equal(resample_mask(image > 4, box, size, black_outside=black), expected > 4)


@given(boxes, shapes)
def test_the_pixel_map_takes_a_frames_corners_to_the_boxs(box, shape):
    corners = np.array([[-0.5, -0.5, 1], [shape[1] - 0.5, shape[0] - 0.5, 1]]) @ box.pixel_map(shape).T + 0.5
    assert corners.ravel() == pytest.approx([box.x, box.y, box.x + box.width, box.y + box.height])
