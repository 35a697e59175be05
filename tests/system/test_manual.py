"""The manual's examples, run in order, page by page, on phantoms. Studies are checked as written, then shrunk."""

import re
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
from dicoms import write_export
from PIL import Image
from support import ROOT, write_phantoms

import mammolab
from mammolab.cli.commands import app
from mammolab.settings.record import Record
from mammolab.settings.study import Study
from mammolab.settings.study_file import read_study

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BOX = ["x", "y", "width", "height"]
AROUND_A_FRAGMENT = """
data.target = "cohort.csv"
tasks.malignancy = { negative = ["negative"], positive = ["malignant"] }
[strategies.convnext]
network = "test_convnext2"
head.after = "stages.2.blocks.0"
"""


def blocks(page):
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


class OnlyChecked(Exception):
    """It needs a cluster, or the real mammograms and an hour."""


def shrunk(path, *, data, settings):
    study = read_study(path, data=data, settings=settings)
    if study.compute.cluster or "benchmarks" in path.parts:
        raise OnlyChecked
    small = {"training.epochs": 1, "evaluation.replicates": 100, "compute.processes": 1}
    small |= {"split.folds": min(study.split.folds, 2), "split.runs": 1, "training.head_epochs": 0}
    small |= {"split.test": 0.25, "split.validation": 0.25}
    for name, own in study.strategies.items():
        small[f"strategies.{name}.weights"] = "random"
        if isinstance(own.network, str):
            small[f"strategies.{name}.preprocessing.size"] = 96
        if own.select:
            small["search.trials"] = 2
    return read_study(path, data=data, settings={**settings, **small})


@pytest.fixture(scope="module")
def furnished(tmp_path_factory):
    """Every file that the examples name."""
    folder = tmp_path_factory.mktemp("manual")
    cohorts = {
        "lesions": ("negative", "malignant"),
        "other": ("negative", "malignant"),
        "screening": ("negative", "recalled-benign", "malignant"),
        "ddsm": ("benign", "malignant"),
        "density": ("b", "c"),
        "chest": ("other", "infiltration"),
    }
    for seed, (name, labels) in enumerate(cohorts.items()):
        rows = write_phantoms(folder / name, 6 * len(labels), seed=seed, prefix=name, labels=labels).assign(birads=4)
        for file in (folder / f"{name}.csv", folder / name / "cohort.csv"):
            (rows if name == "lesions" else rows.drop(columns=BOX)).to_csv(file, index=False)
    lesions = pd.read_csv(folder / "lesions.csv")
    lesions.drop(columns=BOX).to_csv(folder / "images.csv", index=False)
    write_export(folder / "dicoms", lesions).drop(columns=BOX).to_excel(folder / "outcomes.xlsx", index=False)
    mammolab.build_cohort(folder / "dicoms", labels=folder / "outcomes.xlsx", out=folder / "cohort.csv")
    for name, column in (("model-a", "x"), ("model-b", "y")):
        lesions.assign(truth=lesions["label"], score=lesions[column]).to_csv(folder / f"{name}.csv", index=False)
    write_cbis(folder / "CBIS-DDSM", lesions["path"][0])
    shutil.copytree(ROOT / "benchmarks", folder / "benchmarks")
    return folder


def write_cbis(folder, picture):
    for number, split in enumerate(("train", "test")):
        (folder / f"1.{number}").mkdir(parents=True)
        Image.open(picture).crop((20, 150, 100, 230)).save(folder / f"1.{number}/1-1.jpg")
        case = {"patient_id": number, "left or right breast": "LEFT", "image view": "CC", "pathology": "BENIGN"}
        case |= {"abnormality id": 1, "abnormality type": "mass", "assessment": 4, "breast_density": 2}
        case |= {f"{kind} file path": f"a/b/1.{number}/0.dcm" for kind in ("image", "cropped image", "ROI mask")}
        pd.DataFrame([case]).to_csv(folder / f"mass_case_description_{split}_set.csv", index=False)


def shell(text, capsys):
    """Lines that install or start other programs are passed over."""
    for words in (shlex.split(line, comments=True) for line in text.replace("\\\n", "").splitlines()):
        if words[:1] == ["mammolab"]:
            arguments, target = (words[1:-2], words[-1]) if words[-2:-1] == [">"] else (words[1:], None)
            capsys.readouterr()
            try:
                assert not app([word.replace("$head", "head") for word in arguments], standalone_mode=False)
            except OnlyChecked:
                continue
            if target:
                Path(target).write_text(capsys.readouterr().out, encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_the_examples_run(page, furnished, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(furnished, tmp_path / "work"))
    monkeypatch.setattr(import_module("mammolab.workflows.run"), "read_study", shrunk)
    Path("study.toml").write_text(AROUND_A_FRAGMENT)
    if page.stem == "models":
        mammolab.run("whole-image", data={"target": "cohort.csv"}, out="run")
    for number, (language, text) in enumerate(blocks(page)):
        if language == "sh":
            shell(text, capsys)
        elif language == "python":
            exec(text, {})
            if named := re.match(r"# (\w+\.py).*network = (.*)", text):
                Path(named[1]).write_text(text)
                own = {"strategies.own.network": named[2].strip('"')}
                mammolab.run("study.toml", settings=own, out=f"own-{number}")
        else:
            Path("study.toml").write_text(text if "[data]" in text else AROUND_A_FRAGMENT + text, encoding="utf-8")
            data = {"lesions": "lesions.csv"} if 'data = "lesions"' in text else {}
            mammolab.run("study.toml", data=data, out=f"example-{number}")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / (target or page.name)
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


def test_every_key_of_a_study_is_described():
    def tables(kind):
        return [kind, *(one for child in kind.__subclasses__() for one in tables(child))]

    keys = {key for one in tables(Record) if one.__module__.startswith("mammolab.settings") for key in one.model_fields}
    pages = ("study-file", "search", "networks", "statistics")
    text = "".join((ROOT / f"docs/{page}.md").read_text(encoding="utf-8") for page in pages)
    assert set(Study.model_fields) < keys
    assert [key for key in keys if not re.search(rf"[`.]{key}[`.]|\b{key} = ", text)] == []
