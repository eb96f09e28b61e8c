"""The block that the Vision Transformer and the GPT share."""

from torch import Tensor, nn

from nonlin.errors import NonlinError
from nonlin.models.parts import is_gated
from nonlin.models.spec import MakeActivation
from nonlin.nn.layers import LayerNorm, Linear
from nonlin.nn.layers.attention import attend
from nonlin.nn.layers.sequential import run_layers


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, *, bias: bool, causal: bool) -> None:
        super().__init__()
        if width % heads:
            raise NonlinError(f"A width of {width} cannot be shared among {heads} heads.")
        self.heads, self.causal = heads, causal
        self.project = Linear(width, 3 * width, bias)
        self.merge = Linear(width, width, bias)

    def forward(self, x: Tensor) -> Tensor:
        merged: Tensor = self.merge(attend(self.project(x), self.heads, causal=self.causal))
        return merged


class TransformerBlock(nn.Module):
    def __init__(
        self,
        activation: MakeActivation,
        *,
        width: int,
        hidden: int,
        heads: int,
        bias: bool,
        causal: bool,
    ) -> None:
        super().__init__()
        branches = 1
        if is_gated(activation):  # Three matrices share the weights of two.
            hidden, branches = round(hidden * (2 * width + bias) / (3 * width + 2 * bias)), 2
        self.norm1 = LayerNorm(width, bias=bias)
        self.attention = Attention(width, heads, bias=bias, causal=causal)
        self.norm2 = LayerNorm(width, bias=bias)
        self.expand = Linear(width, branches * hidden, bias)
        self.activation = activation(hidden, channel_dim=-1)
        self.contract = Linear(hidden, width, bias)

    def forward(self, x: Tensor) -> Tensor:
        attended: Tensor = self.attention(self.norm1(x))
        x = x + attended
        added = run_layers((self.expand, self.activation, self.contract), self.norm2(x))
        return x + added
