import base64
import re
import shutil

import pandas as pd
import pytest

import mammolab


@pytest.mark.parametrize("width", [1280, 390])
def test_the_report_stands_alone_in_chromium(finished, browser, tmp_path, width):
    alone = shutil.copy(finished.report, tmp_path / "alone.html")
    page, requests, errors = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(alone.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()] and not errors
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")

    opening = page.locator(".answer")
    assert opening.bounding_box()["y"] < 200
    auc = finished.metrics.query("metric == 'auc'")["value"].iloc[0]
    assert f"{auc:.3f}" in opening.inner_text()
    assert page.locator("#roc-figure, #learning-figure, #calibration-figure, #flow-figure").count() == 4
    assert [gallery.locator("img").count() for gallery in page.locator(".gallery").all()] == [16, 16, 16]
    assert page.locator("#rates tr", has_text="optimistic").count() == 4


def test_the_report_names_no_patient_or_path(finished):
    page = finished.report.read_text()
    figures = [base64.b64decode(svg).decode() for svg in re.findall(r'svg\+xml;base64,([^"]+)', page)]
    assert figures
    for text in (re.sub(r'base64,[^"]+', "", page), *figures):
        assert "secret" not in text.lower() and str(finished.folder.parents[1]) not in text


def test_text_from_a_table_stays_text(browser, tmp_path):
    name = "<b id=planted>$x^$</b>"
    table = pd.DataFrame({"strategy": name, "truth": [0, 0, 1, 1], "score": [1, 3, 2, 4]})
    page = browser.new_page()
    page.goto(mammolab.evaluate(table, out=tmp_path).report.as_uri())
    assert page.locator("#planted").count() == 0 and name in page.inner_text(".answer")
