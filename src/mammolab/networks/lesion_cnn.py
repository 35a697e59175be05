"""The lesion paper's networks."""

from collections import OrderedDict

from torch import Tensor, nn

from mammolab.networks.pooled_convolution import pooled_convolution
from mammolab.settings.lesion_cnn import LesionCnn


class Block(nn.Conv2d):
    """Convolution without padding, ReLU, max pooling and dropout."""

    def __init__(self, inputs: int, outputs: int, size: int, *, pool: int, dropout: float, centred: bool) -> None:
        super().__init__(inputs, outputs, size)
        self.pool, self.dropout, self.centred = pool, dropout, centred

    def forward(self, images: Tensor) -> Tensor:
        assert self.bias is not None
        dropout = self.dropout if self.training else 0
        weight = _centred(self.weight) if self.centred else self.weight
        return pooled_convolution(images, weight, self.bias, pool=self.pool, dropout=dropout)


class CentredLinear(nn.Linear):
    def forward(self, values: Tensor) -> Tensor:
        return nn.functional.linear(values, _centred(self.weight), self.bias)


def _centred(weight: Tensor) -> Tensor:
    """Pooled ReLUs share a large positive mean. A unit that is blind to it cannot be switched off by it."""
    return weight - weight.mean(tuple(range(1, weight.ndim)), keepdim=True) if weight[0].numel() > 1 else weight


class Vectorisation(nn.Module):
    def __init__(self, method: str) -> None:
        super().__init__()
        self.method = method

    def forward(self, maps: Tensor) -> Tensor:
        if self.method == "flatten":
            return maps.flatten(1)
        return maps.mean((2, 3)) if self.method == "mean" else maps.amax((2, 3))


def lesion_cnn(design: LesionCnn, *, channels: int, shape: tuple[int, int], outputs: int) -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    blocks = zip(design.kernels, design.kernel_sizes, design.pools, strict=True)
    for number, (kernels, size, pool) in enumerate(blocks, start=1):
        layers[f"conv{number}"] = Block(
            channels, kernels, size, pool=pool, dropout=design.dropout, centred=design.centred
        )
        channels = kernels
    layers["vector"] = Vectorisation(design.vectorisation)
    if design.vectorisation == "flatten":
        channels *= design.last_map(shape[0]) * design.last_map(shape[1])
    linear = CentredLinear if design.centred else nn.Linear
    for number, units in enumerate(design.dense, start=1):
        # Leaky, because one early step can kill all of so few plain ReLUs.
        layers[f"dense{number}"] = nn.Sequential(linear(channels, units), nn.LeakyReLU(0.1))
        channels = units
    layers["head"] = nn.Linear(channels, outputs)
    network = nn.Sequential(layers)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            assert layer.bias is not None
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
            nn.init.zeros_(layer.bias)
    return network
