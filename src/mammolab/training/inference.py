"""Running a network that is not learning."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_LEAST_PRODUCTS = 1 << 24


@contextmanager
def inference() -> Iterator[None]:
    with torch.no_grad(), _LinearByOneDnn() if torch.backends.mkldnn.is_available() else nullcontext():
        yield


class _LinearByOneDnn(TorchFunctionMode):
    """torch gives float32 products to MKL, which on AMD's CPUs takes over twice as long."""

    def __torch_function__(self, function: Callable, types: Any, args: Any = (), kwargs: dict | None = None) -> Any:
        if function is functional.linear and not kwargs and _is_worth_it(*args[:2]):
            return function(args[0].contiguous().to_mkldnn(), *args[1:]).to_dense()
        return function(*args, **kwargs or {})


def _is_worth_it(values: Tensor, weight: Tensor) -> bool:
    is_plain = values.is_cpu and values.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return is_plain and values.numel() * len(weight) >= _LEAST_PRODUCTS
