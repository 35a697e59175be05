import os
import pty
import subprocess
import sys

import pandas as pd
import pytest
from support import command, write_study


@pytest.mark.slow
def test_the_demo_learns_and_says_that_it_is_synthetic(tmp_path):
    done = command("demo", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "\x1b" not in done.stderr and "validation AUC" in done.stderr
    assert (
        "synthetic" in done.stdout and "The data are synthetic" in (tmp_path / "mammolab-demo/report.html").read_text()
    )
    aucs = pd.read_csv(tmp_path / "mammolab-demo/metrics.csv").query("metric == 'auc'")
    assert aucs["strategy"].nunique() == 2 and (aucs["low"] > 0.6).all()


def test_init_then_a_dry_run_with_changes(cohort, tmp_path):
    write_study(tmp_path, cohort, command("init", "paper-lesion-cnn").stdout)
    options = "--data", "target=cohort.csv", "--set", "training.epochs=77", "--out", "run", "--dry-run"
    done = command("run", "study.toml", *options, cwd=tmp_path)
    assert "model-2" in done.stdout and " 77 " in done.stdout and "2 to do" in done.stdout


def test_predict_then_evaluate(finished, tmp_path):
    model, cohort = finished.folder / "models/plain/malignancy", finished.folder.parent / "cohort.csv"
    assert "80 rows" in command("predict", model, cohort, "--out", tmp_path / "p.csv").stdout
    assert "On 12 patients" in command("evaluate", tmp_path / "p.csv", "--out", tmp_path / "e").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("init lesion-cnn", 'Did you mean "paper-lesion-cnn"'),
        ("run nothing.toml --out x", "neither a study file nor a preset"),
        ("run paper-lesion-cnn --out x --data target=gone.csv", "gone.csv: no such file"),
        ("run paper-lesion-cnn --out x --set training.epochs", "NAME=VALUE"),
        ("predict . x.png --out x.csv", "not a model"),
    ],
)
def test_errors_have_no_traceback(tmp_path, arguments, message):
    done = command(*arguments.split(), cwd=tmp_path)
    assert done.returncode != 0 and message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("arguments", ["--help", "init paper-lesion-cnn", "run paper-lesion-cnn --out x --set a=1"])
def test_quick_commands_load_no_heavy_library(arguments):
    imports = command(*arguments.split(), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert " typer" in imports and " torch" not in imports and " pandas" not in imports


def test_a_terminal_gets_a_bar_with_the_time_left():
    code = "from mammolab.progress import track\nimport time\nwith track('Work', 9) as step:\n"
    code += "    for _ in range(5): step('fine'); time.sleep(0.2)"
    reading, writing = pty.openpty()
    subprocess.run([sys.executable, "-c", code], stderr=writing, env=os.environ | {"TERM": "xterm"}, check=True)
    shown = os.read(reading, 1 << 16).decode()
    assert "━" in shown and "0:00:0" in shown
