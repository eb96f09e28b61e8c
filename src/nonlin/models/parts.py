"""What several architectures share."""

from typing import Annotated, Any

from pydantic import Field
from torch import Tensor, nn

from nonlin.errors import NonlinError
from nonlin.nn.torch_internals import is_convolution

MOST_WEIGHTS = 1_000_000_000

Depth = Annotated[int, Field(ge=1, le=1000)]
Width = Annotated[int, Field(ge=1, le=65_536)]


class Flatten(nn.Module):
    """Flattens each example with its channels last, as Keras does and as images lie in memory."""

    def forward(self, x: Tensor) -> Tensor:
        return x.movedim(1, -1).flatten(1)


class AveragePixels(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean((2, 3))


def weighted_layers(network: nn.Module) -> list[Any]:
    """The dense layers and convolutions."""
    return [one for one in network.modules() if isinstance(one, nn.Linear) or is_convolution(one)]


def with_glorot_weights(network: nn.Module) -> nn.Module:
    """Give the network Keras's initial weights. He's would favour ReLU."""
    for layer in weighted_layers(network):
        nn.init.xavier_uniform_(layer.weight)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)
    return network


def check_weights(count: int) -> None:
    """Refuse a network before its weights fill the memory."""
    if count > MOST_WEIGHTS:
        raise NonlinError(
            f"That model has about {count:,} weights; a built-in one has at most {MOST_WEIGHTS:,}."
        )


def is_gated(activation: object) -> bool:
    """Whether the activation's modules take twice the channels that they give."""
    return getattr(activation, "gated", False)
