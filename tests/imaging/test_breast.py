import csv

import cv2
import numpy as np
import pytest
from support import DATA, needs_data

from mammolab.imaging.breast import faces_right, segment_breast
from mammolab.imaging.mask_review import doubts
from mammolab.imaging.masks import reduced, rescaled
from mammolab.imaging.pectoral import find_pectoral
from mammolab.workflows.phantoms import draw_phantom


def dice(mask, truth):
    return 2 * np.sum(mask & truth) / (mask.sum() + truth.sum())


def phantom(view="CC", side="L", seed=0):
    drawn = draw_phantom(np.random.default_rng(seed), suspicion=0.5, side=side, view=view)
    return drawn.pixels, drawn.breast


def oblique():
    """A breast that reaches the top of the image, with a muscle whose edge is curved."""
    y, x = np.mgrid[:512, :384]
    breast = ((x / 280) ** 2 + ((y - 290) / 190) ** 2 < 1) | ((x < 170) & (y < 290))
    muscle = x < 120 * (1 - (y / 260) ** 1.3)
    grain = cv2.GaussianBlur(np.random.default_rng(0).standard_normal(x.shape), (0, 0), 2)
    return ((0.4 + 0.2 * muscle + 0.15 * grain) * breast).astype(np.float32), breast, muscle


def read(path):
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)


def cohort(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize("side", ["L", "R"])
@pytest.mark.parametrize("view", ["CC", "MLO"])
def test_phantom(view, side):
    image, truth = phantom(view, side)
    original = image.copy()
    mask = segment_breast(image)
    assert mask.dtype == bool
    assert dice(mask, truth) > 0.995
    assert faces_right(mask) == (side == "L")
    assert doubts(image, mask) == []
    assert np.array_equal(image, original)


@pytest.mark.parametrize("scale", [0.34, 6])
def test_any_size(scale):
    image, truth = phantom()
    image, truth = (cv2.resize(array.astype(np.float32), None, fx=scale, fy=scale) for array in (image, truth))
    assert dice(segment_breast(image), truth > 0.5) > 0.99


def test_uneven_noisy_air():
    image, truth = phantom()
    air = np.linspace(0.1, 0.25, len(image))[:, None] + np.random.default_rng(0).normal(0, 0.005, image.shape)
    assert dice(segment_breast((0.7 * image + air).astype(np.float32)), truth) > 0.99


@pytest.mark.parametrize("air", [0, 0.15])
def test_mostly_padding(air):
    image, truth = phantom()
    padding = ((200, 300), (0, 400))
    assert dice(segment_breast(np.pad(air + 0.8 * image, padding)), np.pad(truth, padding)) > 0.99


def test_film_borders_that_touch_the_breast_are_outside():
    image, truth, _ = oblique()
    border = np.zeros_like(truth)
    border[:15] = border[-10:] = border[:, :8] = border[:, -8:] = True
    image[border] = 1
    mask = segment_breast(image)
    assert mask[border].mean() < 0.01
    assert dice(mask, truth & ~border) > 0.99


def test_a_label_taped_to_the_breast_is_outside():
    image, truth, _ = oblique()
    image[40:90, 260:350] = 1
    image[60:72, 170:260] = 0.5
    mask = segment_breast(image)
    assert not mask[:95, 190:].any()
    assert dice(mask, truth) > 0.99


def test_thin_abdomen_of_a_digital_image_is_inside():
    image, _, _ = oblique()
    image[460:, :12] = 0.3
    assert segment_breast(image)[460:, :10].all()


def test_dark_fat_around_dense_gland_is_inside():
    image, truth, _ = oblique()
    image *= 0.15
    image[220:360, 60:180] = 0.9
    assert dice(segment_breast(image), truth) > 0.99


def test_tissue_without_air_is_all_breast():
    image, _ = phantom()
    assert segment_breast(image[130:258, :128]).all()


@pytest.mark.parametrize("level", [0, 0.5, 1])
def test_a_constant_image_has_no_breast(level):
    image = np.full((700, 300), level, np.float32)
    mask = segment_breast(image)
    assert not mask.any()
    assert doubts(image, mask) == ["no breast was found"]


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 900), (900, 5), (30, 30), (128, 128), (600, 200)])
@pytest.mark.parametrize("lit_share", [0.001, 0.05, 0.5, 1])
def test_nonsense_gives_masks_of_its_shape(shape, lit_share):
    random = np.random.default_rng(0)
    image = random.random(shape, np.float32) * (random.random(shape) < lit_share)
    mask = segment_breast(image)
    assert mask.shape == find_pectoral(image, mask).shape == shape
    assert isinstance(doubts(image, mask), list)


@pytest.mark.parametrize("facing", [1, -1])
def test_muscle_is_found_on_either_side(facing):
    image, breast, muscle = (array[:, ::facing] for array in oblique())
    assert dice(find_pectoral(image, breast), muscle) > 0.97


def test_no_muscle_is_a_normal_outcome():
    image, breast, muscle = oblique()
    assert not find_pectoral(image - 0.2 * muscle.astype(np.float32), breast).any()
    assert not any(find_pectoral(*phantom(seed=seed)).any() for seed in range(5))


def test_wrong_masks_are_doubted():
    image, breast, _ = oblique()
    y, x = np.indices(image.shape)
    assert doubts(image, breast) == []
    for reason, mask in {
        "covers 2%": (y < 64) & (x < 64),
        "covers 100%": x >= 0,
        "no brighter": ~breast,
        "as dark as air": x < 340,
        "through tissue": breast & (y > 300),
        "several pieces": breast & (abs(y - 250) > 10),
        "not shaped": breast & ((x < 20) | (abs(y - 290) < 20)),
    }.items():
        assert reason in " ".join(doubts(image, mask))


@needs_data
def test_films_against_drawn_masks():
    folder, breasts, muscles = DATA / "breast-masks", [], []
    for row in cohort(folder / "cohort.csv"):
        image, truth = reduced(read(folder / row["path"]) / 255, 512), read(folder / row["truth"])
        mask = segment_breast(image)
        breasts.append(dice(rescaled(mask, truth.shape), truth > 0))
        assert doubts(image, mask) == [], row["path"]
        assert faces_right(mask) == (truth[:, :50].mean() > truth[:, -50:].mean()), row["path"]
        if row["pectoral_marked"] == "True":
            muscles.append(dice(rescaled(find_pectoral(image, mask), truth.shape), truth == 128))
    assert np.mean(breasts) >= 0.975
    assert min(breasts) >= 0.9
    assert np.mean(muscles) >= 0.9


@needs_data
def test_muscle_is_found_in_oblique_views_and_seldom_in_others():
    folder, found = DATA / "ddsm-density", {"CC": [], "MLO": []}
    for row in cohort(folder / "cohort.csv")[:100]:
        image = (read(folder / row["path"]) / 255).astype(np.float32)
        found[row["view"]].append(find_pectoral(image, segment_breast(image)).any())
    assert np.mean(found["CC"]) < 0.1
    assert np.mean(found["MLO"]) > 0.9


@needs_data
def test_most_lesion_crops_are_all_breast():
    folder = DATA / "cbis-mass-crops"
    crops = [(read(folder / row["path"]) / 255).astype(np.float32) for row in cohort(folder / "cohort.csv")[:200]]
    assert np.mean([segment_breast(crop).all() for crop in crops]) > 0.9
