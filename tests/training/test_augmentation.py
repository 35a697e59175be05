import numpy as np
import pytest
import torch

from mammolab.settings.training import Augmentation
from mammolab.training import augmentation
from mammolab.training.augmentation import _warp_by_torch, draw_changes, draw_warps, warp


def augment(images, settings, random):
    return augmentation.augment(images, settings, torch.from_numpy(draw_changes(settings, len(images), random)))


def test_a_quarter_turn_is_rot90():
    images = torch.rand(1, 3, 16, 16)
    turned = warp(images, torch.tensor([[[0, -1, 0], [1, 0, 0]]]))
    torch.testing.assert_close(turned, images.rot90(1, (2, 3)))


def test_turning_an_oblong_image_keeps_a_disc_round():
    y, x = np.mgrid[-31.5:32, -15.5:16]
    disc = torch.tensor(np.exp(-(x**2 + y**2) / 50), dtype=torch.float32)[None, None]
    turned = augment(disc, Augmentation(rotation=180), np.random.default_rng(0))
    assert (turned - disc).abs().max() < 0.02


def test_padding_comes_from_the_edge():
    settings = Augmentation(rotation=45, rescale=0.5, shift=0.3)
    torch.testing.assert_close(
        augment(torch.ones(8, 1, 9, 9), settings, np.random.default_rng(0)), torch.ones(8, 1, 9, 9)
    )


def test_axes_are_rescaled_and_flipped_on_their_own():
    warps = draw_warps(Augmentation(rescale=0.2, flips=True), 2000, np.random.default_rng(0))
    x, y = warps[:, 0, 0], warps[:, 1, 1]
    assert (abs(x).min(), abs(x).max()) == pytest.approx((1 / 1.2, 1.2), abs=0.01)
    assert abs(np.corrcoef(abs(x), abs(y))[0, 1]) < 0.1
    assert ((x < 0) & (y > 0)).mean() == pytest.approx(0.25, abs=0.04)


def test_shear():
    warps = draw_warps(Augmentation(shear=45), 500, np.random.default_rng(0))
    assert warps[:, 0, 1].max() == pytest.approx(1, abs=0.03)
    np.testing.assert_allclose(np.linalg.det(warps[:, :, :2]), 1)


def test_the_cpus_warp_equals_the_one_for_other_devices():
    images = torch.rand(6, 3, 40, 56)
    settings = Augmentation(rotation=180, rescale=0.3, shear=10, shift=0.2, flips=True)
    warps = torch.from_numpy(draw_warps(settings, len(images), np.random.default_rng(0))).float()
    assert (warp(images, warps) - _warp_by_torch(images, warps)).abs().max() < 0.04  # OpenCV 4 rounds to 1/32 px


def test_zoom_keeps_proportions():
    warps = draw_warps(Augmentation(zoom=0.5), 2000, np.random.default_rng(0))
    np.testing.assert_array_equal(warps[:, 0, 0], warps[:, 1, 1])
    assert (warps[:, 0, 0].min(), warps[:, 0, 0].max()) == pytest.approx((1 / 1.5, 1.5), abs=0.01)


@pytest.mark.parametrize("settings", [{"contrast": 1}, {"sharpness": 1}, {"noise": 0.1}])
def test_grey_values_vary_between_images_and_a_mask_stays_black(settings):
    image = 0.4 + 0.2 * torch.rand(1, 1, 24, 24)
    image[..., 16:] = 0
    changed = augment(image.repeat(200, 1, 1, 1), Augmentation(**settings), np.random.default_rng(0))
    assert not changed[..., 16:].any() and changed.min() >= 0 and changed.max() <= 1
    spread = changed[..., :12].std((1, 2, 3)) / image[..., :12].std()
    assert spread.max() > 1.5 and spread.min() < (1.05 if "noise" in settings else 0.7)
