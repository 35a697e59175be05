"""What may be sent to others names nobody, text stays text, and nothing uses the network."""

import base64
import csv
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from dicoms import write_export
from support import SEARCH, needs_namespaces, write_study

import mammolab

PLANTED = "PLANTED"
FORMULA, MARKUP = '=HYPERLINK("x")', "<b id=markup>"


def write_planted_export(folder, cohort):
    """All that could name a woman is planted."""
    cohort = cohort.assign(patient=cohort["patient"].str.replace("SECRET", f"@{PLANTED}"))
    vendors = np.resize([FORMULA] * 4 + [MARKUP] * 4, len(cohort)).tolist()
    tags = {"PatientName": f"{PLANTED}^NAME", "AccessionNumber": cohort["patient"], "Manufacturer": vendors}
    outcomes, own = write_export(folder / f"-{PLANTED}", cohort, **tags), cohort["patient"].str[1:]
    (folder / f"{PLANTED}.txt").write_text("no image")
    outcomes.assign(surname=own, site=own, age=own, **{"=note": "+note"}).to_csv(folder / "outcomes.csv", index=False)


@pytest.fixture(scope="module")
def outputs(_phantoms, tmp_path_factory):
    folder = tmp_path_factory.mktemp(PLANTED)
    write_planted_export(folder, _phantoms)
    mammolab.build_cohort(folder, labels=folder / "outcomes.csv", rows="lesion", out=(cohort := folder / "cohort.csv"))
    (folder / f"-{PLANTED}/0.dcm").write_bytes(b"damaged since")
    (folder / "study.toml").write_text(SEARCH)
    settings = {"exclude.unreadable": True, "evaluation.subgroups": ["vendor", "surname", "patient", "path", "age"]}
    mammolab.run(folder / "study.toml", out=folder / "run", settings=settings)
    mammolab.prepare(cohort, out=folder / "prepared", size=32)
    mammolab.predict(model := folder / "run/models/plain/malignancy", cohort, out=folder / "predictions.csv")
    mammolab.evaluate(folder / "predictions.csv", out=folder / "evaluation")
    mammolab.export(model, out=folder / "onnx/model.onnx")
    return folder


def test_nothing_planted_reaches_a_report_or_a_model(outputs):
    places = "*/report.html", "*/figures/*", "*/tables/*", "run/models/*/*/*", "onnx/*"
    for file in (file for place in places for file in (list(outputs.glob(place)) or [None])):
        content = file.read_bytes()
        embedded = rb'base64,([^"]+)'
        for part in (re.sub(embedded, b"", content), *map(base64.b64decode, re.findall(embedded, content))):
            assert PLANTED.lower().encode() not in part.lower(), file
    assert PLANTED in (outputs / "run/predictions.csv").read_text()


def test_no_table_holds_a_formula(outputs):
    cells = set()
    for file in set(outputs.rglob("*.csv")) - {outputs / "outcomes.csv"}:
        cells |= {cell for row in csv.reader(file.read_text(encoding="utf-8").splitlines()) for cell in row}
    assert {f"'{FORMULA}", "'=note", "'+note", f"'@{PLANTED}001"} <= cells
    risky = pd.Series([cell for cell in cells if cell.startswith(tuple("=+-@"))])
    assert list(risky[pd.to_numeric(risky, errors="coerce").isna()]) == []


def test_defused_ids_and_paths_are_read_back_as_they_were(outputs):
    predictions = pd.read_csv(outputs / "predictions.csv")
    assert predictions["score"].count() == 79
    assert (predictions["seen"] == "no").sum() == len(pd.read_csv(outputs / "run/splits.csv").query("split == 'test'"))


def test_a_headers_text_stays_text(outputs, browser):
    page = browser.new_page()
    page.goto((outputs / "run/report.html").as_uri())
    assert page.locator("#markup").count() == 0 and MARKUP in page.inner_text("#subgroups")


WATCHER = """
import os, sys

def watch(event, details):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        with open(os.environ["ATTEMPTS"], "a") as log:
            print(event, details, file=log)

sys.addaudithook(watch)
"""


@pytest.fixture
def offline(tmp_path):
    """Commands with no network and empty caches. Each try to use one is logged, in workers too."""
    (tmp_path / "sitecustomize.py").write_text(WATCHER)
    kept = {name: value for name, value in os.environ.items() if not re.match("MAMMOLAB_|XDG_|HF_|TORCH_", name)}
    own = {"HOME": tmp_path / "home", "PYTHONPATH": tmp_path, "ATTEMPTS": tmp_path / "attempts"}

    def offline(*arguments):
        line = ["unshare", "-rn", sys.executable, "-m", "mammolab", *map(str, arguments)]
        return subprocess.run(line, env=kept | own, cwd=tmp_path, capture_output=True, text=True)

    return offline


@pytest.mark.slow
@needs_namespaces
def test_a_copied_model_and_every_command_work_offline_and_try_no_connection(offline, cohort, tmp_path):
    settings = "--set=strategies.turned.network=test_resnet", "--set=strategies.turned.weights=random"
    done = offline("run", write_study(tmp_path / "first", cohort), *settings, "--set=compute.processes=2", "--out=run")
    assert done.returncode == 0, done.stderr
    shutil.copytree(tmp_path / "run/models/turned/malignancy", tmp_path / "model")
    for folder in ("run", "home"):
        shutil.rmtree(tmp_path / folder)
    write_planted_export(tmp_path / "export", cohort)
    for step in (
        "cohort export --labels export/outcomes.csv --rows lesion --out cohort.csv",
        "prepare cohort.csv --out prepared",
        "predict model cohort.csv --out predictions.csv",
        "export model --out model.onnx",
        "evaluate predictions.csv --out evaluation",
    ):
        assert (done := offline(*step.split())).returncode == 0, done.stderr
    assert "On 40 patients" in done.stdout and not (tmp_path / "attempts").exists()


@pytest.mark.slow
@needs_namespaces
def test_only_weights_are_fetched_and_offline_the_error_says_what_to_do(offline, cohort, tmp_path):
    hub = "--set=strategies.turned.network=resnet18"
    done = offline("run", write_study(tmp_path / "first", cohort), hub, "--out=run")
    assert done.returncode == 1 and "--set weights.resnet18=FILE" in done.stderr
    assert "huggingface.co" in (tmp_path / "attempts").read_text()
