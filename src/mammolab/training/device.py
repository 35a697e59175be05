"""Where a job runs, and in what precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from mammolab.files.memory import keep_freed_memory
from mammolab.settings.errors import StudyError
from mammolab.settings.study import Compute
from mammolab.settings.training import Training


@contextmanager
def computing_on(compute: Compute) -> Iterator[torch.device]:
    """Sets torch up for repeatable, fast work, and leaves the caller's threads and random state as found."""
    device = _choose(compute.device)
    threads = torch.get_num_threads()
    torch.set_num_threads(compute.threads or threads)
    keep_freed_memory()
    try:
        with (
            torch.random.fork_rng(devices=[device] if device.type == "cuda" else []),
            torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
        ):
            yield device
    finally:
        torch.set_num_threads(threads)


def autocast(device: torch.device, settings: Training) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=uses_bfloat16(device, settings))


def uses_bfloat16(device: torch.device, settings: Training) -> bool:
    """Only in hardware: emulated, it is slower than float32."""
    if settings.precision == "float32":
        return False
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _choose(wanted: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if wanted == "auto":
        return torch.device(next(name for name, found in present.items() if found))
    if not present[wanted]:
        raise StudyError(f'compute.device is "{wanted}", but torch finds no such device; use "auto".')
    return torch.device(wanted)
