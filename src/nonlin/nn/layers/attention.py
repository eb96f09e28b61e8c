"""Self-attention between the two dense layers that surround it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from nonlin.kernels.jit import Kernel
from nonlin.kernels.network import attention
from nonlin.kernels.network.block import parts_for
from nonlin.nn.kernel_gate import uses_float32_kernels
from nonlin.nn.operation import Gradients, Operation, Outputs

_MOST_FEATURES = 256  # of one head
_MOST_NUMBERS = 1 << 16  # in one head's keys, which must stay in the cache


def attend(projected: Tensor, heads: int, *, causal: bool) -> Tensor:
    """From [sequence, token, queries then keys then values] to [sequence, token, features]."""
    suits = (
        uses_float32_kernels(projected)
        and projected.ndim == 3
        and projected.shape[2] % (3 * heads) == 0
        and projected.shape[2] // (3 * heads)
        <= min(_MOST_FEATURES, _MOST_NUMBERS // projected.shape[1])
    )
    return _Attention(heads, causal)(projected) if suits else _stock(projected, heads, causal)


def _stock(projected: Tensor, heads: int, is_causal: bool) -> Tensor:
    parts = torch.unflatten(projected, 2, (3, heads, -1)).unbind(2)
    query, key, value = (part.transpose(1, 2) for part in parts)
    out = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=is_causal)
    return out.transpose(1, 2).flatten(2)


@dataclass
class _Attention(Operation):
    heads: int
    is_causal: bool

    def stock(self, projected: Tensor) -> Tensor:
        with sdpa_kernel(SDPBackend.MATH):  # The others have no second derivative.
            return _stock(projected, self.heads, self.is_causal)

    def forward(self, projected: Tensor) -> Outputs:
        sequences, tokens, features = projected.shape
        out = projected.new_empty(sequences, tokens, features // 3)
        self._run(attention.attend, projected, out=out)
        return (out,)

    def backward(self, upstream: Tensor, projected: Tensor) -> Gradients:
        out = projected.new_empty(projected.shape)
        self._run(attention.gradients, projected, upstream=upstream, out=out)
        return (out,)

    def _run(self, kernel: Kernel, projected: Tensor, **buffers: Tensor) -> None:
        sequences, tokens, features = projected.shape
        kernel(
            parts_for(projected.numel() * tokens, sequences * self.heads),
            projected=projected,
            **buffers,
            sequences=sequences,
            tokens=tokens,
            heads=self.heads,
            size=features // (3 * self.heads),
            is_causal=self.is_causal,
        )
