"""Dropout with the same masks in both engines."""

from typing import Any

import torch
from torch import Tensor, nn

from nonlin.kernels.network.dropout import Mask, scrambled
from nonlin.nn.execution import is_ordinary, uses_float32_kernels
from nonlin.nn.layers.images import channels_last


class Dropout(nn.Dropout):
    """`torch.nn.Dropout`, faster on the CPU. `torch.manual_seed` fixes its masks as usual."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p):
            return x
        return _drop(x, self.draw()) if is_ordinary(x) else super().forward(x)

    def draw(self) -> Mask:
        """The next mask. It takes two random numbers, however large the tensor."""
        if not (self.training and self.p):
            return Mask()
        first, second = torch.randint(-(2**31), 2**31, (2,), device="cpu").tolist()
        return Mask(self.p, (first, second))


def masked(x: Tensor, mask: Mask) -> Tensor:
    """Apply a mask in stock operations. Images' elements are numbered channels-last."""
    positions = torch.arange(x.numel(), dtype=torch.int32, device=x.device)
    kept: Tensor = scrambled(positions, *mask.keys) >= mask.threshold
    kept = kept.view(x.movedim(1, -1).shape).movedim(-1, 1) if x.ndim == 4 else kept.view(x.shape)
    return x * (kept.to(x.dtype) * mask.scale)


def _drop(x: Tensor, mask: Mask) -> Tensor:
    if not uses_float32_kernels(x):
        return masked(x, mask)
    dense = channels_last(x) if x.ndim == 4 else x.contiguous()
    return _Masking.apply(dense, mask)  # type: ignore[no-untyped-call, no-any-return]


class _Masking(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mask: Mask) -> Tensor:
        ctx.mask, out = mask, torch.empty_like(x)
        mask.apply(x, out, x.numel())
        return out

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        return _drop(upstream, ctx.mask), None
