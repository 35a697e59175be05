"""Full and read-only disks, damaged files, Ctrl-C, and commands that meet."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest
from support import STUDY, command, needs_namespaces, start_command, wait_until, write_study

pytestmark = pytest.mark.slow


@pytest.fixture
def study(cohort, tmp_path, monkeypatch):
    monkeypatch.setenv("MAMMOLAB_CACHE", str(tmp_path / "cache"))
    return write_study(tmp_path, cohort)


def assert_as_undisturbed(run, finished):
    pd.testing.assert_frame_equal(*(pd.read_csv(folder / "predictions.csv") for folder in (run, finished.folder)))


@pytest.fixture
def own_mounts():
    """Runs commands among mounts that only they see."""
    holder = subprocess.Popen(
        ["unshare", "-rm", "sh", "-c", "echo; cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    holder.stdout.readline()

    def inside(*line, check=True):
        enter = ["nsenter", "--user", "--mount", "--preserve-credentials", f"--target={holder.pid}"]
        return subprocess.run([*enter, *map(str, line)], capture_output=True, text=True, check=check)

    yield inside
    holder.communicate()


@needs_namespaces
@pytest.mark.parametrize(("full", "kilobytes"), [("cache", [4, 1000]), ("run", [4, 16, 48, 200, 400])])
def test_a_full_disk_stops_it_cleanly_and_it_goes_on_when_there_is_room(study, own_mounts, finished, full, kilobytes):
    folder, places = study.parent, set()
    (folder / full).mkdir()
    own_mounts("mount", "-t", "tmpfs", "disk", folder / full)
    run = sys.executable, "-m", "mammolab", "run", study, "--out", folder / "run"
    for size in kilobytes:
        own_mounts("mount", "-o", f"remount,size={size}k", folder / full)
        done = own_mounts(*run, check=False)
        assert done.returncode == 1 and "Traceback" not in done.stderr and "failed" not in done.stderr
        assert done.stderr.endswith("No space left on device. Make room, and run the same command to go on.\n")
        places.add(done.stderr.splitlines()[-1])
    assert len(places) > len(kilobytes) / 2
    own_mounts("mount", "-o", "remount,size=50m", folder / full)
    own_mounts(*run)
    own_mounts("cp", "-r", folder / "run", folder / "copy")
    assert_as_undisturbed(folder / "copy", finished)


@needs_namespaces
def test_nothing_is_written_beside_the_sources(finished, own_mounts, cohort, tmp_path):
    films, study = Path(cohort["path"][0]).parent, finished.folder.parent
    for folder in (films, study):
        own_mounts("mount", "--bind", "-o", "ro", folder, folder)
    mammolab, model = (sys.executable, "-m", "mammolab"), finished.folder / "models/plain/malignancy"
    own_mounts(*mammolab, "cohort", films, "--out", tmp_path / "cohort.csv")
    own_mounts(*mammolab, "prepare", study / "cohort.csv", "--out", tmp_path / "prepared")
    own_mounts(*mammolab, "run", study / "study.toml", "--out", tmp_path / "run")
    own_mounts(*mammolab, "predict", model, films, "--out", tmp_path / "scores.csv")
    assert_as_undisturbed(tmp_path / "run", finished)
    refused = own_mounts(*mammolab, "cohort", films, "--out", films / "cohort.csv", check=False)
    assert refused.stderr.splitlines()[-1].endswith("cohort.csv: Read-only file system.")


def test_every_file_that_is_cut_short_is_made_again(study, finished):
    folder = study.parent
    run = "run", study, "--out", folder / "run"
    assert command(*run).returncode == 0
    for pattern in (
        "cache/**/*.*",
        "run/jobs/*/*.safetensors",
        "run/jobs/**/*.json*",
        "run/*.[cs][sa]*",
        "run/models/*/*/*",
    ):
        whole = {file: file.stat().st_size for file in folder.glob(pattern)}
        for file, size in whole.items():
            os.truncate(file, size // 2)
        done = command(*run)
        assert done.returncode == 0, done.stderr
        assert whole and all(file.stat().st_size > 0.9 * size for file, size in whole.items())
        assert_as_undisturbed(folder / "run", finished)


def test_a_checkpoint_that_is_cut_short_is_not_used(study):
    run = "run", study, "--set=training.epochs=40", "--set=compute.checkpoint_seconds=0", "--out"
    calm, cut = study.parent / "calm", study.parent / "cut"
    process = start_command(*run, cut)
    checkpoint = wait_until(lambda: next(cut.glob("jobs/*/checkpoint.pt"), None))
    process.kill(), process.communicate()
    os.truncate(checkpoint, checkpoint.stat().st_size // 2)
    assert "A checkpoint is damaged" in command(*run, cut).stderr and command(*run, calm).returncode == 0
    assert (cut / "predictions.csv").read_bytes() == (calm / "predictions.csv").read_bytes()


def test_a_second_run_on_a_folder_is_refused_and_harms_nothing(study):
    run = "run", study, "--out", study.parent / "run"
    first = start_command(*run, "--set=training.epochs=100000")
    try:
        wait_until(lambda: list(study.parent.glob("run/jobs/*/lock")))
        second = command(*run)
        assert second.returncode == 1 and "Another mammolab command is writing to" in second.stderr
        assert first.poll() is None
    finally:
        first.kill(), first.communicate()
    assert command(*run).returncode == 0  # a killed command holds no lock


def test_two_runs_can_fill_one_cache_at_once(study, finished):
    processes = {name: start_command("run", study, "--out", study.parent / name) for name in ("one", "other")}
    for name, process in processes.items():
        assert process.communicate()[0] and process.returncode == 0
        assert_as_undisturbed(study.parent / name, finished)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_preparation_leaves_no_workers(cohort, tmp_path, monkeypatch, stop):
    monkeypatch.setenv("MAMMOLAB_CACHE", str(tmp_path / "cache"))
    shutil.copy(cohort["path"][0], tmp_path / "film.png")
    for number in range(4000):
        os.link(tmp_path / "film.png", tmp_path / f"{number}.png")
    rows = pd.DataFrame({"path": [f"{number}.png" for number in range(4000)], "patient": 1, "label": "benign"})
    run = "run", write_study(tmp_path, rows, STUDY), "--out", tmp_path / "run"
    process = start_command(*run, start_new_session=True)
    try:
        wait_until(lambda: list(tmp_path.glob("cache/pixels/*/*/*.safetensors")))
        workers = psutil.Process(process.pid).children(recursive=True)
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)  # Ctrl-C reaches the whole group
        said = process.communicate(timeout=5)[0]
    finally:
        process.kill()
    wait_until(lambda: not any(one.is_running() and one.status() != "zombie" for one in workers), 5)
    assert workers and (stop == signal.SIGKILL or said == "Stopped. Run the same command to go on from here.\n")
