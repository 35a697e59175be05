"""A real Ray cluster of two nodes that listens on 127.0.0.1 and contacts no other address."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import matplotlib
import psutil

# In a process of its own, because Ray reads its environment as it is imported.
_START = """
import sys
from ray.cluster_utils import Cluster

cluster = Cluster()
nodes = [cluster.add_node(num_cpus=1, include_dashboard=False, node_ip_address="127.0.0.1") for _ in range(2)]
print("started", cluster.address, nodes[1].all_processes["raylet"][0].process.pid, flush=True)
sys.stdin.read()
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class LoopbackCluster:
    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="ray")  # short, since it will hold sockets
        home = Path(self._folder.name)
        # Without this file the head asks the clouds' metadata services where it is, even with statistics off.
        (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        self.environment = os.environ | {
            "HOME": str(home),
            "MPLCONFIGDIR": matplotlib.get_cachedir(),
            "RAY_TMPDIR": str(home),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "nowhere",  # or it reports that reporting is off
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback, and no look for a route to a public address
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": os.urandom(16).hex(),
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._owner = subprocess.Popen(
            [sys.executable, "-c", _START], env=self.environment, cwd=home, start_new_session=True, **pipes
        )
        self.session = self._owner.pid
        _, self.address, raylet = next(line for line in self._owner.stdout if line.startswith("started")).split()
        self._second_raylet = psutil.Process(int(raylet))
        return self

    def __exit__(self, *_):
        kill(self.processes())
        self._owner.communicate()
        self._folder.cleanup()

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(ProcessLookupError):
                found += [process] * (os.getsid(process.pid) == self.session)
        return found

    def second_node(self):
        return [self._second_raylet, *self._second_raylet.children(recursive=True)]


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
