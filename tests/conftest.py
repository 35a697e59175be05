import os
import shutil

import pytest
from hypothesis import settings
from support import write_phantoms, write_study

import mammolab

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["MAMMOLAB_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("MAMMOLAB_QUIET", None)


@pytest.fixture(scope="session")
def _phantoms(tmp_path_factory):
    return write_phantoms(tmp_path_factory.mktemp("phantoms"), 40)


@pytest.fixture
def cohort(_phantoms):
    return _phantoms.copy()


@pytest.fixture(scope="session")
def finished(_phantoms, tmp_path_factory):
    """The results of a small two-strategy study. Not to be changed."""
    folder = tmp_path_factory.mktemp("finished")
    return mammolab.run(write_study(folder, _phantoms), out=folder / "run")


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
