"""SIGKILL at random moments. The same command must end with the results of a run that nothing disturbed."""

import os
import random
import re
import signal
import time
from contextlib import suppress

import pandas as pd
import pytest
import torch
from support import SEARCH, command, start_command, wait_until, write_study

pytestmark = pytest.mark.slow
SETTINGS = {
    "search.trials": 40,
    "search.promote": 0.2,
    "training.epochs": 200,
    "training.averaging": 0.1,
    "compute.processes": 2,
    "compute.threads": 1,
    "compute.checkpoint_seconds": 0,
}
SHORT_JOBS = 40 + 8


class Study:
    def __init__(self, folder, cohort):
        self.out, self.cache = folder / "run", folder / "cache"
        changes = (f"--set={key}={value}" for key, value in SETTINGS.items())
        self.command = "run", write_study(folder, cohort, SEARCH), "--out", self.out, *changes
        self.environment = os.environ | {"MAMMOLAB_CACHE": str(self.cache)}

    def finish(self):
        done = command(*self.command, env=self.environment)
        assert done.returncode == 0, done.stderr
        return done

    def kill(self, when, *, with_workers):
        """Gives what it had said."""
        process = start_command(*self.command, env=self.environment, start_new_session=True)
        try:
            said = when(process) or ""
            (os.killpg if with_workers else os.kill)(process.pid, signal.SIGKILL)
            said += process.communicate(timeout=20)[0]  # which waits for the workers too
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        assert process.returncode == -signal.SIGKILL, said
        return said

    def prepared(self):
        return len(list(self.cache.glob("pixels/*/*/*.safetensors")))

    def jobs_done(self):
        return len(list(self.out.glob("jobs/*/outcome.json")))

    def epochs_reported(self):
        epochs = {}
        for file in self.out.glob("jobs/*/progress.txt"):
            with suppress(FileNotFoundError):
                if not file.with_name("outcome.json").exists():
                    epochs[file.parent] = file.read_text().count("\t")
        return epochs

    def epochs_saved(self):
        return {
            file.parent: len(torch.load(file)["record"]["history"]) for file in self.out.glob("jobs/*/checkpoint.pt")
        }


def test_thirty_kills_change_no_result(cohort, tmp_path):
    calm, disturbed = (Study(tmp_path / name, cohort) for name in ("calm", "disturbed"))
    calm.finish()
    chance, kills = random.Random(0), []

    def kill(phase, count, most):
        """Once `count` has grown by up to `most`, and at any point of what is then being done."""
        goal = count() + chance.randint(1, most)

        def when(process):
            wait_until(lambda: count() >= goal or process.poll() is not None)
            time.sleep(chance.uniform(0, 0.01))

        kills.append(phase)
        return disturbed.kill(when, with_workers=len(kills) % 2)

    def while_reporting(process):
        said = next(line for line in process.stdout if line.startswith("Writing the statistics"))
        time.sleep(chance.uniform(0, 0.7))
        return said

    for _ in range(7):
        before = disturbed.prepared()
        kill("preparation", disturbed.prepared, 6)
        assert before < disturbed.prepared() < calm.prepared()
    for _ in range(8):
        kill("search", disturbed.jobs_done, 2)
    assert disturbed.jobs_done() < SHORT_JOBS
    kill("search", lambda: disturbed.jobs_done() >= SHORT_JOBS, 1)
    for _ in range(7):
        saved = disturbed.epochs_saved()
        goal = sum(saved.values()) + chance.randint(5, 20)
        said = kill("training", lambda goal=goal: sum(disturbed.epochs_reported().values()) >= goal, 1)
        assert set(map(int, re.findall(r"Resuming after epoch (\d+)", said))) <= set(saved.values())
        reported = disturbed.epochs_reported()
        assert sum(disturbed.epochs_saved().values()) >= goal
        assert all(epochs >= reported.get(job, 0) for job, epochs in disturbed.epochs_saved().items())
    for _ in range(7):
        kills.append("reporting")
        disturbed.kill(while_reporting, with_workers=True)
    assert len(kills) == 30

    assert disturbed.finish().stdout.splitlines()[:-1] == calm.finish().stdout.splitlines()[:-1]
    for name in ("predictions", "validation", "metrics", "comparisons", "history", "trials"):
        ours, theirs = (pd.read_csv(one.out / f"{name}.csv", dtype=str) for one in (disturbed, calm))
        pd.testing.assert_frame_equal(*(table.drop(columns="seconds", errors="ignore") for table in (ours, theirs)))
    for file in calm.out.glob("models/*/*/*"):
        assert (disturbed.out / file.relative_to(calm.out)).read_bytes() == file.read_bytes()
    assert not list(disturbed.out.rglob("*.partial"))
