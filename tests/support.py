"""What several test files need."""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mammolab.stats.scored import Scored
from mammolab.workflows.phantoms import draw_phantom

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the real mammograms are absent")
needs_namespaces = pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run(["unshare", "-rmn", "true"]).returncode > 0,
    reason="this system gives no process its own mounts and network",
)

STUDY = """
[data]
target = "cohort.csv"
[tasks.malignancy]
negative = ["benign"]
positive = ["malignant"]
[split]
test = 0.3
validation = 0.3
[preprocessing]
size = 32
normalisation = "image"
[training]
epochs = 3
learning_rate = 3e-3
[evaluation]
replicates = 200
[compute]
processes = 1
[strategies.plain]
network = { kernels = [8, 8], kernel_sizes = [5, 3], pools = [2, 2], dense = [8] }
[strategies.turned]
network = { kernels = [8, 8], kernel_sizes = [5, 3], pools = [2, 2], dense = [8] }
augmentation = { rotation = 180, flips = true }
threshold = "f2"
"""


SEARCH = (
    STUDY[: STUDY.index("[strategies.turned]")].replace("size = 32", "size = 32\nregion = 'lesion'")
    + """
[search]
trials = 8
rungs = [1, 2]
promote = 0.5
network = { layers = 2, size = [20, 40], kernels = [4, 8], kernel_sizes = [3, 5], dense = [5, 10] }
[strategies.best-auc]
select = "auc"
[strategies.best-f2]
select = "f2"
"""
)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def command(*arguments, **options):
    line = [sys.executable, "-m", "mammolab", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, **options)


def start_command(*arguments, **options):
    line = [sys.executable, "-m", "mammolab", *map(str, arguments)]
    # A shell's background jobs ignore Ctrl-C, and pass that on.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def write_phantoms(folder, patients, *, seed=0, prefix="SECRET", labels=("benign", "malignant"), contrast=1):
    """Two views of one breast a patient. Later labels have more suspicious masses."""
    random, rows = np.random.default_rng(seed), []
    (folder / "films").mkdir(parents=True, exist_ok=True)
    for number in range(patients):
        rank, patient = number % len(labels), f"{prefix}{number:03}"
        for view in ("CC", "MLO"):
            phantom = draw_phantom(random, suspicion=contrast * rank / (len(labels) - 1), side="L", view=view)
            path = folder / "films" / f"{patient}_{view}.png"
            Image.fromarray((phantom.pixels * 255).astype(np.uint8)).save(path, compress_level=1)
            place = {"path": str(path), "patient": patient, "side": "L", "view": view}
            rows.append({**place, "label": labels[rank], **phantom.box._asdict()})
    return pd.DataFrame(rows)


def write_study(folder, cohort, text=STUDY):
    folder.mkdir(exist_ok=True)
    cohort.to_csv(folder / "cohort.csv", index=False)
    (folder / "study.toml").write_text(text)
    return folder / "study.toml"


def scored(truth, score, patients=None):
    score = np.asarray(score, float)
    scores = np.column_stack([-score, score]) if score.ndim == 1 else score
    return Scored(np.asarray(truth), scores, np.arange(len(score)) if patients is None else np.asarray(patients))
