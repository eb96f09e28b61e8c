"""The gated form of any activation."""

from typing import Self

from torch import Tensor, fx, nn

from nonlin.errors import NonlinError
from nonlin.nn.activation import ActivationModule
from nonlin.nn.custom import ActivationLike, factory
from nonlin.nn.functional import activate
from nonlin.nn.kernel_gate import uses_kernels


def gate(activation: nn.Module, a: Tensor, b: Tensor | float) -> Tensor:
    """Return activation(a) * b, fused where it can be."""
    if (
        isinstance(b, Tensor)
        and uses_kernels(a, b)
        and isinstance(activation, ActivationModule)
        and activation.fusable
    ):
        return activate(
            activation.formula, a, activation.parameter_values(), activation.channel_dim, b
        )
    activated: Tensor = activation(a)
    return activated * b


class Gated(nn.Module):
    """f(a) * b in one kernel: SwiGLU for SiLU, GeGLU for GELU.

    Call it with a and b, or with one tensor whose halves along `channel_dim` are a and b.
    `channels` counts those of a.
    """

    def __init__(
        self, activation: ActivationLike, channels: int | None = None, channel_dim: int = -1
    ) -> None:
        super().__init__()
        self.activation = factory(activation)(channels=channels, channel_dim=channel_dim)
        self.channel_dim = channel_dim

    @classmethod
    def around(cls, module: nn.Module) -> Self:
        """Gate this very module, sharing its parameters."""
        return cls(lambda: module)

    def forward(self, a: Tensor, b: Tensor | None = None) -> Tensor:
        if b is None:
            a, b = self._halves(a)
        return gate(self.activation, a, b)

    def _halves(self, both: Tensor) -> tuple[Tensor, ...]:
        if isinstance(both, fx.Proxy):
            return both.chunk(2, self.channel_dim)
        if both.size(self.channel_dim) % 2:
            raise NonlinError(
                f"A gate halves dimension {self.channel_dim}, "
                f"whose size is odd: {both.size(self.channel_dim)}."
            )
        halves = both.chunk(2, self.channel_dim)
        # Nested tensors can be multiplied only if their strides match.
        return tuple(half.contiguous() for half in halves) if both.is_nested else halves
