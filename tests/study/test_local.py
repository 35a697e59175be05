import os
import signal
import textwrap

import pandas as pd
import psutil
import pytest
import torch
from support import SEARCH, start_command, wait_until, write_study

import mammolab
from mammolab.settings.study import Compute
from mammolab.study.machine import Machine, share_out

GB = 1 << 30
SIDE_BY_SIDE = {"compute.processes": 2, "compute.threads": 1}


@pytest.mark.parametrize(
    ("machine", "wanted", "jobs", "shared"),
    [
        (Machine("cpu", 0, 2, 24 * GB), {}, 260, (2, 1)),
        (Machine("cpu", 0, 64, 512 * GB), {}, 1, (1, 64)),
        (Machine("cpu", 0, 64, 512 * GB), {}, 4, (4, 16)),
        (Machine("cpu", 0, 64, 48 * GB), {}, 260, (8, 8)),
        (Machine("cpu", 0, 8, 4 * GB), {}, 260, (1, 8)),
        (Machine("cpu", 0, 64, 512 * GB), {"threads": 16}, 260, (4, 16)),
        (Machine("cpu", 0, 64, 512 * GB), {"processes": 2}, 260, (2, 32)),
        (Machine("cuda", 8, 64, 512 * GB), {}, 260, (8, 8)),
        (Machine("cuda", 2, 16, 512 * GB), {"jobs_per_gpu": 4}, 260, (8, 2)),
    ],
)
def test_the_machine_is_shared_out(machine, wanted, jobs, shared):
    assert share_out(machine, Compute(**wanted), jobs) == shared


def test_processes_give_the_results_of_one_even_for_a_users_network_and_a_killed_worker(cohort, tmp_path, capfd):
    (tmp_path / "side_by_side.py").write_text(
        textwrap.dedent(f"""
        import os, pathlib
        from torch import nn

        def small(outputs):
            marker = pathlib.Path({str(tmp_path / "killed")!r})
            if os.getpid() != {os.getpid()} and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), 9)
            return nn.Sequential(nn.Conv2d(3, 4, 3), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(4, outputs))
        """)
    )
    study, own = write_study(tmp_path, cohort, SEARCH), {"strategies.own.network": "side_by_side:small"}
    alone = mammolab.run(study, out=tmp_path / "alone", settings=own | {"compute.threads": 1})
    together = mammolab.run(study, out=tmp_path / "together", settings=own | SIDE_BY_SIDE)
    pd.testing.assert_frame_equal(together.predictions, alone.predictions)
    pd.testing.assert_frame_equal(together.trials.drop(columns="seconds"), alone.trials.drop(columns="seconds"))
    said = capfd.readouterr().err
    assert "own, malignancy, run 1 ran out of memory beside other jobs" in said and "8 of 8 jobs done" in said


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_study_leaves_no_workers(cohort, tmp_path, stop):
    changes = [f"--set={key}={value}" for key, value in (SIDE_BY_SIDE | {"training.epochs": 100_000}).items()]
    study = start_command("run", write_study(tmp_path, cohort), "--out", tmp_path / "run", *changes)
    try:
        wait_until(lambda: any(file.stat().st_size for file in tmp_path.glob("run/jobs/*/progress.txt")))
        workers = psutil.Process(study.pid).children(recursive=True)
        study.send_signal(stop)
        said = study.communicate(timeout=20)[0]  # which waits for all that share its output
    finally:
        study.kill()
    wait_until(lambda: not any(one.is_running() and one.status() != "zombie" for one in workers), 10)
    assert stop == signal.SIGKILL or ("Run the same command" in said and "Traceback" not in said)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_jobs_that_share_gpus_give_the_results_of_one_process(cohort, tmp_path):
    study = write_study(tmp_path, cohort, SEARCH)
    alone = mammolab.run(study, out=tmp_path / "alone")
    shared = mammolab.run(study, out=tmp_path / "shared", settings={"compute.processes": 0, "compute.jobs_per_gpu": 2})
    assert set(shared.jobs["device"]) == {"cuda"}
    pd.testing.assert_frame_equal(shared.predictions, alone.predictions)
