import socket
import subprocess
import sys
import time
from contextlib import suppress

import pandas as pd
import psutil
import pytest
from ray_cluster import LoopbackCluster, free_port, kill
from support import SEARCH, command, start_command, wait_until, write_study

import mammolab
from mammolab.settings.errors import ClusterError

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="it uses /proc")]

STUDY = SEARCH.replace("processes = 1", "processes = 1\nthreads = 1") + (
    """
[strategies.staged]
network = { kernels = [8, 8], kernel_sizes = [5, 3], pools = [2, 2], dense = [8] }
pretrain = [{ data = "target", column = "view", classes = ["cc", "mlo"], validation = 0.3 }]
[strategies.held]
network = "held:network"
[strategies.held-too]
network = "held:network"
seed = 1
"""
)
# On the cluster its training waits for a file, so the two strategies hold one node each.
HELD = """
import os, pathlib, time
from torch import nn

class Held(nn.Sequential):
    def forward(self, images):
        while os.getsid(0) == {session} and not pathlib.Path(__file__).with_name("go").exists():
            pathlib.Path(__file__).with_name(f"holding-{{os.getpid()}}").touch()
            time.sleep(0.1)
        return super().forward(images)

def network(outputs):
    return Held(nn.Conv2d(3, 4, 3), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(4, outputs))
"""


@pytest.fixture(scope="module")
def cluster():
    with LoopbackCluster() as cluster:
        yield cluster


@pytest.mark.parametrize(
    ("options", "variables", "message"),
    [
        # Each process has a /proc/self of its own, so the nodes truly cannot see these.
        (["--out", "/proc/self/cwd/run"], {}, "cannot see --out"),
        (["--out", "run"], {"MAMMOLAB_CACHE": "/proc/self/cwd/cache"}, "cannot see the cache.*MAMMOLAB_CACHE"),
        (["--out", "run", "--set", "compute.threads=2"], {}, "No node of the cluster offers the 2 CPUs"),
        (["--out", "run", "--set", "compute.device=cuda"], {}, "the cluster has no such device"),
    ],
)
def test_what_the_cluster_cannot_do_is_refused(cluster, cohort, tmp_path, options, variables, message):
    study = write_study(tmp_path, cohort)
    done = command(
        "run", study, "--cluster", cluster.address, *options, env=cluster.environment | variables, cwd=tmp_path
    )
    assert (
        done.returncode == 1 and pd.Series(done.stderr).str.contains(message).all() and "Traceback" not in done.stderr
    )
    assert not (tmp_path / "run").exists()


def test_results_equal_the_local_ones_though_a_node_is_killed_in_mid_job(cluster, cohort, tmp_path):
    study, out = write_study(tmp_path, cohort, STUDY), tmp_path / "remote"
    (tmp_path / "held.py").write_text(HELD.format(session=cluster.session))
    local = mammolab.run(study, out=tmp_path / "local")
    environment = cluster.environment | {"MAMMOLAB_CACHE": str(tmp_path / "cache")}
    driver = start_command("run", study, "--cluster", cluster.address, "--out", out, env=environment)

    def finished():
        return {file: file.stat().st_mtime_ns for file in out.glob("jobs/*/outcome.json")}

    def second_node_is_in_mid_job():
        assert driver.poll() is None, driver.stdout.read()
        return any((tmp_path / f"holding-{process.pid}").exists() for process in cluster.second_node())

    try:
        wait_until(second_node_is_in_mid_job, 240)
        addresses, before = addresses_of([psutil.Process(driver.pid), *cluster.processes()]), finished()
        kill(cluster.second_node())
        (tmp_path / "go").touch()
        said = driver.communicate(timeout=300)[0]
    finally:
        driver.kill()
    assert driver.returncode == 0, said
    assert addresses == {"127.0.0.1"}
    assert len(before) >= 13 and before.items() <= finished().items() and "Preparing images: 80/80" in said
    for name in ("predictions", "validation", "metrics", "comparisons", "trial_scores"):
        assert (out / f"{name}.csv").read_bytes() == (local.folder / f"{name}.csv").read_bytes()


def addresses_of(processes):
    """At both ends of every socket."""
    found = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found |= {end.ip for one in process.net_connections() for end in (one.laddr, one.raddr) if end}
    return {address.removeprefix("::ffff:") for address in found}


def test_a_port_that_is_not_the_head_is_refused_soon(cluster, cohort, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = f"127.0.0.1:{other.getsockname()[1]}"
        study = write_study(tmp_path, cohort)
        done = command(
            "run", study, "--cluster", address, "--out", tmp_path / "run", env=cluster.environment, timeout=90
        )
    assert "no head node answers" in done.stderr


def test_an_unreachable_cluster_is_refused_at_once(cohort, tmp_path):
    started = time.monotonic()
    with pytest.raises(ClusterError, match="cannot be reached"):
        mammolab.run(
            write_study(tmp_path, cohort),
            out=tmp_path / "run",
            settings={"compute.cluster": f"127.0.0.1:{free_port()}"},
        )
    assert time.monotonic() - started < 30


def test_without_ray_the_extra_is_named(cohort, tmp_path):
    script = "import sys; sys.modules['ray'] = None; from mammolab.cli import main; main()"
    line = [sys.executable, "-c", script, "run", write_study(tmp_path, cohort), "--cluster=127.0.0.1:1", "--out=run"]
    assert 'pip install "mammolab[ray]"' in subprocess.run(line, capture_output=True, text=True, cwd=tmp_path).stderr
