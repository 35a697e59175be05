"""Putting starting weights into a network, all but its head."""

import sys
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from mammolab.networks.shortened import Shortened, published_part
from mammolab.settings.errors import ModelError, some

_ALEXNET_LAYERS = ("conv1", "conv2", "conv3", "conv4", "conv5", "fc6", "fc7", "fc8")
_IN_TORCHVISION = (*(f"features.{n}" for n in (0, 3, 6, 8, 10)), *(f"classifier.{n}" for n in (1, 4, 6)))
_IN_A_SHORTENED = "backbone.network."


def read_weights(path: Path) -> dict[str, Tensor]:
    """safetensors, a PyTorch state dict, or the ONNX zoo's AlexNet. None of them can run code."""
    try:
        if path.suffix.lower() == ".onnx":
            state = _from_onnx(path)
        elif path.suffix.lower() == ".safetensors":
            state = safetensors.torch.load_file(path)
        else:
            state = torch.load(path, map_location="cpu", weights_only=True)
            state = state.get("state_dict", state)
    except Exception as error:  # a damaged file can make a parser raise anything
        raise ModelError(f"{path} cannot be read as weights ({type(error).__name__}); it may be damaged.") from error
    return _within(state, "body.")  # if it is one of ours


def _within(state: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)} or state


def load_all_but_head(body: nn.Module, state: dict[str, Tensor], source: object) -> None:
    head = tuple(f"{name}." for name in (body.backbone.removed if isinstance(body, Shortened) else head_names(body)))
    was_cut = any(name.startswith(_IN_A_SHORTENED) for name in state)
    body, state = published_part(body), _within(state, _IN_A_SHORTENED)
    wanted = {name: value.shape for name, value in body.state_dict().items() if not name.startswith(head)}
    if _misfits(state, wanted, head):
        state = _renamed(body, state)
    if misfits := _misfits(state, wanted, head):
        hint = (
            " They are of a network that was cut short: set head.after to the same layer, or an earlier one." * was_cut
        )
        raise ModelError(f"The weights {source} do not fit the network: {some(misfits, 3)}.{hint}")
    body.load_state_dict({name: state[name] for name in wanted if name in state}, strict=False)


def head_names(body: nn.Module) -> list[str]:
    """timm's classifiers, or else the last linear or convolutional layer."""
    layers = [layer for layer in body.modules() if isinstance(layer, nn.Linear | nn.Conv2d)]
    heads = body.get_classifier() if hasattr(body, "get_classifier") else tuple(layers[-1:])  # type: ignore[operator]
    return [name for name, layer in body.named_modules() if layer in (heads if isinstance(heads, tuple) else [heads])]


def _misfits(state: dict[str, Tensor], wanted: dict[str, torch.Size], head: tuple[str, ...]) -> list[str]:
    def counts(name: str) -> bool:
        return not (name.startswith(head) or name.endswith("num_batches_tracked"))

    return [
        *(
            f"{name} is {tuple(state[name].shape)} and should be {tuple(shape)}"
            for name, shape in wanted.items()
            if name in state and state[name].shape != shape
        ),
        *(f"{name} is missing" for name in wanted if name not in state and counts(name)),
        *(f"{name} has no place" for name in state if name not in wanted and counts(name)),
    ]


def _renamed(body: nn.Module, state: dict[str, Tensor]) -> dict[str, Tensor]:
    """From their makers' names and, for a transformer, from their makers' image size."""
    if hasattr(body, "pretrained_cfg"):
        convert = getattr(sys.modules[type(body).__module__], "checkpoint_filter_fn", None)
        try:
            return convert(dict(state), body) if convert else state
        except (KeyError, ValueError, RuntimeError, AttributeError):  # they are another network's
            return state
    ours = dict(zip(_IN_TORCHVISION, _ALEXNET_LAYERS, strict=True)) if hasattr(body, "fc8") else {}
    parts = {name: name.rpartition(".") for name in state}
    return {f"{ours.get(layer, layer)}{dot}{kind}": state[name] for name, (layer, dot, kind) in parts.items()}


def _from_onnx(path: Path) -> dict[str, Tensor]:
    """By the order of the graph's layers, since its names are the converter's."""
    import onnx

    graph = onnx.load(path, load_external_data=False).graph
    arrays = {one.name: torch.tensor(onnx.numpy_helper.to_array(one)) for one in graph.initializer}
    state: dict[str, Tensor] = {}
    for name, node in zip(
        _ALEXNET_LAYERS, (node for node in graph.node if node.op_type in ("Conv", "Gemm")), strict=True
    ):
        weight, bias = (arrays[source] for source in node.input[1:])
        as_stored = node.op_type == "Conv" or any(option.name == "transB" and option.i for option in node.attribute)
        state |= {f"{name}.weight": weight if as_stored else weight.T, f"{name}.bias": bias}
    return state
