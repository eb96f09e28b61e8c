"""An activation as a PyTorch module."""

from functools import lru_cache
from numbers import Integral
from types import FunctionType
from typing import Any, Self

import torch
from torch import Tensor, fx, nn

from nonlin.catalogue import Activation, get
from nonlin.errors import NonlinError
from nonlin.nn import plain
from nonlin.nn.functional import activate
from nonlin.nn.kernel_gate import only_runs, uses_kernels
from nonlin.nn.learned import blocks_of
from nonlin.nn.products import DTYPES

# PyTorch's ReLU is exact and runs at the speed of memory. A kernel gains only by its huge pages.
_LARGE = 1 << 22


class ActivationModule(nn.Module):
    """An activation with parameters of its own; `f.module()` makes one.

    `channels` and `channel_dim` matter only if a parameter is learned per channel. The
    dimension is 1 for images and dense layers, and -1 for tokens. With `inplace`, the result
    is also written to the input, as stock modules do; here that saves no memory.
    """

    def __new__(cls, activation: Activation | str | None = None, *_: Any, **__: Any) -> Self:
        if cls is ActivationModule and activation is not None:
            return super().__new__(_class_for(get(activation).spec))  # type: ignore[return-value]
        return super().__new__(cls)

    def __init__(
        self,
        activation: Activation | str,
        channels: int | None = None,
        channel_dim: int = 1,
        *,
        inplace: bool = False,
    ) -> None:
        super().__init__()
        self.activation = get(activation)
        self.formula = self.activation.formula
        self.channels = self._checked_channels(channels)
        self.channel_dim = _whole_number("channel_dim", channel_dim)
        self.inplace = inplace
        self._is_relu = self.formula == get("relu").formula
        self._random_slopes = self.activation.random_slopes
        self._blocks = blocks_of(self.formula.learned, taken=[*dir(self), "_blocks"])
        for block in self._blocks:
            shape = block.start(self.channels or 1).shape
            self.register_parameter(block.name, nn.Parameter(torch.empty(shape)))
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Return the learned parameters to their initial values."""
        for block in self._blocks:
            getattr(self, block.name).copy_(block.start(self.channels or 1))

    def parameter_values(self) -> Tensor | None:
        """The learned values within their bounds, as [parameter, 1 or channel]."""
        if not self._blocks:
            return None
        rows = [block.rows(getattr(self, block.name)) for block in self._blocks]
        if len(rows) == 1:
            return rows[0]
        return torch.cat([some.expand(-1, self.channels or 1) for some in rows])

    def learned_values(self) -> dict[str, list[float]]:
        """Each learned parameter's one value, or its value in each channel."""
        table = self.parameter_values()
        rows = [] if table is None else table.tolist()
        return {
            parameter.name: row if parameter.per_channel else row[:1]
            for parameter, row in zip(self.formula.learned, rows, strict=True)
        }

    @property
    def fusable(self) -> bool:
        """Whether a kernel that computes the formula may stand in for calling this module."""
        is_random = self._random_slopes and self.training
        return not (is_random or self.inplace) and only_runs(self, _FORWARD)

    def forward(self, x: Tensor) -> Tensor:
        if self.inplace and (isinstance(x, fx.Proxy) or x.is_floating_point()):
            # The backward pass needs the input as it was.
            return x.copy_(self._activate(x.clone()))
        return self._activate(x)

    def _activate(self, x: Tensor) -> Tensor:
        if self._random_slopes and self.training:
            lower, upper = self._random_slopes
            if x.dtype is torch.float16:  # which PyTorch's rrelu lacks on the CPU
                return nn.functional.rrelu(x.float(), lower, upper, training=True).half()
            if not isinstance(x, fx.Proxy) and x.is_mps:  # Apple's GPU has no rrelu
                return torch.where(x > 0, x, x * torch.empty_like(x).uniform_(lower, upper))
            return nn.functional.rrelu(x, lower, upper, training=True)
        if not self._blocks and uses_kernels(x):
            if self._is_relu and x.is_floating_point() and x.numel() < _LARGE:
                return torch.threshold(x, 0, 0)  # unlike relu's, its output may be changed in place
            if x.dtype in DTYPES:
                return plain.value(self.formula, x)
        return activate(self.formula, x, self.parameter_values(), self.channel_dim)

    def extra_repr(self) -> str:
        layout = f", channels={self.channels}, channel_dim={self.channel_dim}"
        layout = layout if self.channels else ""
        return self.activation.spec + layout + (", inplace=True" if self.inplace else "")

    def __reduce_ex__(self, protocol: Any) -> Any:
        if "_for_one_activation" not in vars(type(self)):
            return super().__reduce_ex__(protocol)
        return ActivationModule, (self.activation, self.channels), self.__getstate__()  # type: ignore[no-untyped-call]

    def _checked_channels(self, channels: int | None) -> int | None:
        channels = None if channels is None else _whole_number("channels", channels)
        if not any(parameter.per_channel for parameter in self.formula.learned):
            return None
        if channels is None or channels < 1:
            raise NonlinError(
                f"{self.activation.label!r} learns a value for each channel, so it needs their "
                f"number, as in f.module(channels=64); got {channels}."
            )
        return channels


_FORWARD = ActivationModule.forward.__code__


def _whole_number(name: str, value: object) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise NonlinError(f"An activation's {name} must be a whole number, not {value!r}.")
    return int(value)


@lru_cache(maxsize=256)
def _class_for(spec: str) -> type[ActivationModule]:
    """A subclass with its own copy of `forward`'s code, for one activation.

    `torch.compile` gives up after eight versions of one code object.
    """
    forward = FunctionType(_FORWARD.replace(), globals())
    members = {"forward": forward, "_for_one_activation": True}
    return type("ActivationModule", (ActivationModule,), members)
