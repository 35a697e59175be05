import numpy as np
import pandas as pd
import pytest
from dicoms import FILMS, write_dicom
from PIL import Image
from support import command

import mammolab
from mammolab.imaging import cache
from mammolab.imaging.pipeline import Input
from mammolab.settings.errors import OutputError
from mammolab.settings.preprocessing import Preprocessing


def test_pngs_masks_and_a_review_with_doubts_first(tmp_path, browser, monkeypatch):
    speck = np.zeros((400, 300), np.uint16)
    speck[180:220, 130:170] = np.random.default_rng(0).integers(2000, 3000, (40, 40))
    (tmp_path / "broken.dcm").write_bytes(FILMS[1].read_bytes()[:9000])
    flat, odd = write_dicom(tmp_path / "flat", speck * 0), write_dicom(tmp_path / "odd #1.dcm", speck)
    paths = [FILMS[0], write_dicom(tmp_path / "copy"), flat, tmp_path / "broken.dcm", odd]
    pd.DataFrame({"path": paths, "patient": list("abcde")}).to_csv(tmp_path / "cohort.csv", index=False)

    done = command("prepare", "cohort.csv", "--size", "96x64", "--set", "clahe=2", "--out", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    for line in ("Prepared 3 of 5", "Doubtful masks: 1", "share an image with another: 2", "2 × unreadable"):
        assert line in done.stdout
    assert "one constant value" in pd.read_csv(tmp_path / "out/exclusions.csv")["detail"][0]

    monkeypatch.setattr(cache, "Preparation", None)
    settings = Preprocessing(size=(96, 64), clahe=2).settled(has_boxes=False)
    seen = cache.prepare_all([Input(FILMS[0])], settings)[0].whole()
    first = pd.read_csv(tmp_path / "out/prepared.csv").iloc[0]
    np.testing.assert_array_equal(Image.open(tmp_path / "out" / first["path"]), seen.pixels)
    np.testing.assert_array_equal(Image.open(tmp_path / "out" / first["mask"]), seen.mask * 255)

    page = browser.new_page()
    page.goto((tmp_path / "out/review.html").as_uri(), wait_until="networkidle")
    assert "odd #1.dcm" in page.locator("figure").first.inner_text()
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6


def test_a_second_prepare_leaves_no_stale_picture(cohort, tmp_path):
    mammolab.prepare(cohort[:4], size=32, out=tmp_path)
    rows = mammolab.prepare(cohort[:2], size=32, settings={"bits": 8}, out=tmp_path, overwrite=True).rows
    assert sorted(map(str, (tmp_path / "images").iterdir())) == sorted(rows["path"])
    assert Image.open(rows["path"][0]).mode == "L"
    with pytest.raises(OutputError, match="own images"):
        mammolab.prepare(tmp_path / "prepared.csv", out=tmp_path)
