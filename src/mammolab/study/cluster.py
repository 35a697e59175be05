"""Workers on an existing Ray cluster. Scheduling, retries and placement are Ray's."""

import logging
import math
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mammolab.files.parallel import Mapper, in_parts
from mammolab.imaging.cache import cache_folder
from mammolab.settings.errors import ClusterError, OutOfMemory
from mammolab.settings.study import Study
from mammolab.study.machine import Machine, share_out

try:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError:
    raise ClusterError('A cluster needs Ray. Install it with: pip install "mammolab[ray]"') from None

_SECONDS_TO_CONNECT = 15
_MENDS = {
    "--out": "Choose a folder that every node has under the same path.",
    "the cache": "Set MAMMOLAB_CACHE to a folder that every node has under the same path.",
}


class Cluster:
    is_this_process = False

    def __init__(self, study: Study, out: Path) -> None:
        self._is_ours, self._running = not ray.is_initialized(), set[ray.ObjectRef]()
        if self._is_ours:
            _connect(study.compute.cluster)
        elif (live := ray.get_runtime_context().gcs_address) != study.compute.cluster:
            raise ClusterError(f"Ray is already connected to {live}. Give that address, or call ray.shutdown() first.")
        try:
            nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
            self._share_out(study, nodes)
            _check_nodes(nodes, {"--out": out.absolute(), "the cache": cache_folder()})
        except BaseException:
            self.close()
            raise

    def _share_out(self, study: Study, nodes: list[dict]) -> None:
        wanted = study.compute
        has_gpus = wanted.device in ("auto", "cuda") and any(node["Resources"].get("GPU") for node in nodes)
        device = "cuda" if has_gpus else "cpu"
        machines = [
            Machine(device, int(has.get("GPU", 0)) * has_gpus, int(has["CPU"]), int(has.get("memory", 0)))
            for has in (node["Resources"] for node in nodes)
            if has["CPU"] >= wanted.threads and (has.get("GPU") or not has_gpus)
        ]
        if wanted.device not in ("auto", device):
            raise ClusterError(f'compute.device is "{wanted.device}", but the cluster has no such device; use "auto".')
        if not machines:
            raise ClusterError(f"No node of the cluster offers the {wanted.threads or 1} CPUs that a job needs.")
        shares = [share_out(one, wanted, math.ceil(study.widest_wave / len(machines))) for one in machines]
        self.jobs_at_once = sum(processes for processes, _ in shares)
        self.compute = wanted.model_copy(update={"device": device, "threads": min(threads for _, threads in shares)})
        self._needs = {"num_cpus": self.compute.threads, "num_gpus": has_gpus / wanted.jobs_per_gpu}

    @property
    def map_files(self) -> Mapper:
        return partial(in_parts, partial(self._send, needs={"num_cpus": 1}), self.jobs_at_once)

    def submit(self, call: Callable[[], object]) -> Future:
        return self._send(call, self._needs)

    def close(self) -> None:
        for reference in list(self._running):
            ray.cancel(reference, force=True)
        if self._is_ours:
            ray.shutdown()

    def _send(self, call: Callable[[], object], needs: dict[str, Any]) -> Future:
        reference, future = _call.options(**needs).remote(call), Future[object]()
        self._running.add(reference)

        def settle(done: Future) -> None:
            self._running.discard(reference)
            error = done.exception()
            future.set_exception(_in_our_words(error)) if error else future.set_result(done.result())

        reference.future().add_done_callback(settle)
        return future


@ray.remote
def _call(call: Callable[[], object]) -> object:
    return call()


def _in_our_words(error: BaseException) -> BaseException:
    if isinstance(error, ray.exceptions.RayTaskError):
        if isinstance(error.cause, FileNotFoundError):
            return ClusterError(f"A worker cannot see {error.cause.filename}. Every node needs it under that path.")
        return error.cause
    if isinstance(error, ray.exceptions.WorkerCrashedError | ray.exceptions.OutOfMemoryError):
        return OutOfMemory("its worker died again and again, most likely for lack of memory.")
    return ClusterError(f"The cluster failed ({type(error).__name__}). Run the same command to go on.")


def _connect(address: str) -> None:
    # ray.init would go on trying for minutes. Any answer, even an error, shows that it will not.
    health_check = [sys.executable, "-m", "ray.scripts.scripts", "health-check", f"--address={address}"]
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()
        subprocess.run(health_check, capture_output=True, check=False, timeout=_SECONDS_TO_CONNECT)
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, subprocess.TimeoutExpired, ray.exceptions.RayError) as error:
        cause = "no head node answers there" if isinstance(error, subprocess.TimeoutExpired) else error
        raise ClusterError(
            f"The Ray cluster at {address} cannot be reached: {cause}. "
            "Give the address that ray start prints, and run mammolab on one of the cluster's nodes."
        ) from None


def _check_nodes(nodes: list[dict], folders: dict[str, Path]) -> None:
    """A folder of the same name is not enough, so each node must find a file that was just made in it."""
    with ExitStack() as stack:
        tokens = {}
        for name, folder in folders.items():
            existing = next(place for place in (folder, *folder.parents) if place.is_dir())
            tokens[name] = str(
                existing / Path(stack.enter_context(tempfile.NamedTemporaryFile(dir=existing)).name).name
            )

        # A local function travels whole, so it can run where mammolab is missing, and say so.
        def look() -> tuple[list[str], list[str]]:
            from importlib.metadata import distributions

            versions = [found.version for found in distributions(name="mammolab")]
            return versions, [name for name, token in tokens.items() if not Path(token).exists()]

        places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes]
        answers = ray.get([ray.remote(look).options(num_cpus=0, scheduling_strategy=one).remote() for one in places])
    for node, (versions, unseen) in zip(nodes, answers, strict=True):
        if version("mammolab") not in versions:
            raise ClusterError(f"The node {node['NodeManagerAddress']} needs mammolab {version('mammolab')} installed.")
        for name in unseen:
            raise ClusterError(
                f"The node {node['NodeManagerAddress']} cannot see {name}, {folders[name]}. {_MENDS[name]}"
            )
