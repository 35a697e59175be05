"""How many jobs a machine runs at once."""

from typing import NamedTuple

from mammolab.settings.study import Compute

_BYTES_A_JOB = 6 << 30


class Machine(NamedTuple):
    device: str
    gpus: int
    cores: int
    memory: int


def share_out(machine: Machine, compute: Compute, widest_wave: int) -> tuple[int, int]:
    """Processes, and threads for each. What has been trained already plays no part, so resuming changes nothing."""
    if machine.gpus:
        room = machine.gpus * compute.jobs_per_gpu
    else:
        room = min(machine.cores // (compute.threads or 1), machine.memory // _BYTES_A_JOB)
    processes = max(1, min(compute.processes or room, widest_wave))
    return processes, compute.threads or max(1, machine.cores // processes)
