"""A network, wrapped so that it takes and gives what a task's data holds."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from nonlin.errors import NonlinError
from nonlin.models.spec import InputKind, Shape

_VALUES_FOR_STATISTICS = 4_000_000
_FEWEST_FOR_STATISTICS = 256


class Ports(NamedTuple):
    """As much of a task's data as building a model needs. A kept model stores this."""

    input_shape: Shape
    outputs: tuple[str, ...]
    """What each of the network's outputs stands for."""
    dtype: str = "float32"

    @property
    def kind(self) -> InputKind:
        if self.dtype == "int64":
            return "text"
        return "images" if len(self.input_shape) > 1 else "feature vectors"


class Predictor(nn.Module):
    def __init__(self, network: nn.Module, ports: Ports, channels_last: bool = False) -> None:
        """`channels_last` says that the network takes images in that memory order."""
        super().__init__()
        self.network, self.ports, self._channels_last = network, ports, channels_last
        self.dtype: torch.dtype = getattr(torch, ports.dtype)

    def random_inputs(self, count: int) -> Tensor:
        channels, *sides = self.ports.input_shape
        unit = 255 if self.dtype is torch.uint8 else 1
        return (unit * torch.rand(count, *sides, channels)).to(self.dtype)

    def check(self, name: str) -> None:
        """Run a user's network, and raise `NonlinError` if it does not answer as it must."""
        self.network.eval()
        inputs = self.random_inputs(2)
        found = self.network_output(inputs)
        wanted = (*self.answers_shape(inputs), len(self.ports.outputs))
        shape = tuple(found.shape) if isinstance(found, Tensor) else type(found).__name__
        if shape != wanted:
            raise NonlinError(
                f"{name} must give {self.answer()}: for 2 examples, a tensor of shape {wanted}, "
                f"not {shape}. Change its last layer."
            )

    def answer(self) -> str:
        """What the network gives, in words."""
        return f"a value for each of the {len(self.ports.outputs)} outputs"

    def answers_shape(self, inputs: Tensor) -> Shape:
        return (len(inputs),)

    def network_input(self, examples: Tensor) -> Tensor:
        return examples

    def network_output(self, examples: Tensor) -> Tensor:
        output = self.network(self.network_input(examples))
        values: Tensor = getattr(output, "logits", output)  # as transformers' models give them
        return values

    def forward(self, examples: Tensor) -> Tensor:
        return self.network_output(examples)


class ScalingPredictor(Predictor):
    """Takes examples as a data set holds them: N×H×W×C images, or N×F features."""

    shift: Tensor
    scale: Tensor

    def __init__(self, network: nn.Module, ports: Ports, channels_last: bool = False) -> None:
        super().__init__(network, ports, channels_last)
        # A value for every pixel, since broadcasting over three channels does not vectorise.
        channels, *sides = ports.input_shape
        unit = 255.0 if self.dtype is torch.uint8 else 1.0
        self.register_buffer("shift", torch.zeros(*sides, channels))
        self.register_buffer("scale", torch.full_like(self.shift, unit))

    def standardize_for(self, examples: np.ndarray) -> None:
        """Give each channel or feature mean 0 and spread 1, judging by an evenly spaced sample."""
        wanted = max(_VALUES_FOR_STATISTICS // examples[0].size, _FEWEST_FOR_STATISTICS)
        chosen = np.linspace(0, len(examples) - 1, min(wanted, len(examples))).astype(int)
        values = torch.from_numpy(np.asarray(examples[chosen])).flatten(0, -2).T.contiguous()
        spread, mean = torch.std_mean(values.float(), dim=1, correction=0)
        self.shift.copy_(mean)
        self.scale.copy_(spread.where(spread > 0, 1))

    def network_input(self, examples: Tensor) -> Tensor:
        if examples.dtype is not self.dtype or examples.shape[1:] != self.shift.shape:
            raise NonlinError(
                f"This model takes {self.dtype} examples of shape {tuple(self.shift.shape)}, as in "
                f"its data, in a tensor; not a {type(examples).__name__} of {examples.dtype} ones "
                f"of shape {tuple(examples.shape[1:])}."
            )
        x = examples.to(torch.float32, copy=True).sub_(self.shift).div_(self.scale).movedim(-1, 1)
        return x if self._channels_last else x.contiguous()
