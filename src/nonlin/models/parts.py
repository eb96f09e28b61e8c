"""What several architectures share."""

from torch import Tensor, nn


class Flatten(nn.Module):
    """Flattens each example with its channels last, as Keras does and as images lie in memory."""

    def forward(self, x: Tensor) -> Tensor:
        return x.movedim(1, -1).flatten(1)


class AveragePixels(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean((2, 3))


def weighted_layers(network: nn.Module) -> list[nn.Linear | nn.modules.conv._ConvNd]:
    kinds = (nn.Linear, nn.modules.conv._ConvNd)
    return [layer for layer in network.modules() if isinstance(layer, kinds)]


def with_glorot_weights(network: nn.Module) -> nn.Module:
    """Give the network Keras's initial weights, which favour no activation as He's favour ReLU."""
    for layer in weighted_layers(network):
        nn.init.xavier_uniform_(layer.weight)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)
    return network
