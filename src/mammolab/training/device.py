"""Where a job runs, and in what precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import torch

from mammolab.files.memory import keep_freed_memory
from mammolab.settings.errors import OutOfMemory, StudyError
from mammolab.settings.study import Compute
from mammolab.settings.training import Training

MOST_BYTES_IN_MEMORY = 2 << 30
_SHARE_OF_A_GPU = 0.2


@contextmanager
def computing_on(compute: Compute) -> Iterator[torch.device]:
    """Sets torch up for repeatable, fast work, and leaves the caller's threads and random state as found."""
    device = torch.device(find_devices(compute.device)[0])
    threads, image_threads = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(compute.threads or threads)
    cv2.setNumThreads(1)  # its idle threads would spin against torch's
    keep_freed_memory()
    try:
        with (
            torch.random.fork_rng(devices=[device] if device.type == "cuda" else []),
            torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
        ):
            yield device
    except (MemoryError, RuntimeError) as error:
        # On a CPU, torch raises no error of its own for this.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate" in str(error):
            raise OutOfMemory("it ran out of memory. Lower training.batch_size or preprocessing.size.") from None
        raise
    finally:
        torch.set_num_threads(threads)
        cv2.setNumThreads(image_threads)


def room_for_data(device: torch.device) -> float:
    """The bytes that one set of rows may keep on the device. Jobs may share a GPU, so only what is free counts."""
    return _SHARE_OF_A_GPU * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else MOST_BYTES_IN_MEMORY


def sent_to(device: torch.device, values: torch.Tensor) -> torch.Tensor:
    """From pinned memory, the host need not wait for a GPU's queue."""
    return values.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else values.to(device)


def autocast(device: torch.device, settings: Training) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=uses_bfloat16(device, settings))


def uses_bfloat16(device: torch.device, settings: Training) -> bool:
    """Only in hardware: emulated, it is slower than float32."""
    if settings.precision == "float32":
        return False
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def describe_machine(device: torch.device, settings: Training) -> dict[str, str]:
    """All that a job's rounding depends on."""
    return {
        "device": device.type,
        "precision": "bfloat16" if uses_bfloat16(device, settings) else "float32",
        "threads": str(torch.get_num_threads()),
        "torch": str(torch.__version__),
    }


def find_devices(wanted: str) -> tuple[str, int]:
    """The kind of device, and how many GPUs of it there are."""
    gpus = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    device = next((name for name, count in gpus.items() if count), "cpu") if wanted == "auto" else wanted
    if not gpus.get(device, True):
        raise StudyError(f'compute.device is "{wanted}", but torch finds no such device; use "auto".')
    return device, gpus.get(device, 0)


def use_gpu(index: int) -> None:
    torch.cuda.set_device(index)
