"""Dropout with the same masks in both engines."""

from dataclasses import dataclass

import torch
from torch import Tensor, fx, nn

from nonlin.kernels.network.dropout import Mask, scrambled
from nonlin.nn.derived import working_dtype
from nonlin.nn.kernel_gate import is_ordinary, only_runs, uses_kernels
from nonlin.nn.layers.images import channels_last
from nonlin.nn.layers.stock import as_stock
from nonlin.nn.operation import Gradients, Operation, Outputs


class Dropout(nn.Dropout):
    """`torch.nn.Dropout`, faster on the CPU. `torch.manual_seed` fixes its masks as usual."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p) and not isinstance(x, fx.Proxy):
            return x
        if not (is_ordinary(x) and x.is_floating_point() and 0 <= self.p <= 1):
            return as_stock(self, super().forward, x)
        dropped = _drop(x, self.draw())
        if self.inplace:
            return x.copy_(dropped)
        return dropped.contiguous() if x.is_contiguous() else dropped

    @property
    def fusable(self) -> bool:
        """Whether a kernel that applies the next mask may stand in for calling this module."""
        return only_runs(self, _FORWARD) and 0 <= self.p <= 1

    def draw(self) -> Mask:
        """The next mask. It takes two random numbers, however large the tensor."""
        if not (self.training and self.p):
            return Mask()
        # The keys stay in a tensor, so that a recorded step draws new ones when it is replayed.
        words = torch.tensor([*Mask(self.p).header, 0, 0], dtype=torch.int32, device="cpu")
        words[2:] = torch.randint(-(2**31), 2**31, (2,), device="cpu")
        return Mask(self.p, words)


_FORWARD = Dropout.forward.__code__


def masked(x: Tensor, mask: Mask) -> Tensor:
    """Apply a mask in stock operations. Images' elements are numbered channels-last."""
    positions = torch.arange(x.numel(), dtype=torch.int32, device=x.device)
    kept: Tensor = scrambled(positions, *mask.packed()[2:]) >= mask.threshold
    kept = kept.view(x.movedim(1, -1).shape).movedim(-1, 1) if x.ndim == 4 else kept.view(x.shape)
    return (x * (kept.to(working_dtype(x)) * mask.scale)).to(x.dtype)


def _drop(x: Tensor, mask: Mask) -> Tensor:
    suits = uses_kernels(x) and x.dtype is not torch.float64
    return _Masking(mask)(x) if suits else masked(x, mask)


@dataclass
class _Masking(Operation):
    """The gradient is masked just as the input was, so nothing is saved."""

    mask: Mask
    saves_inputs = False

    def stock(self, x: Tensor) -> Tensor:
        return masked(x, self.mask)

    def forward(self, x: Tensor) -> Outputs:
        dense = (channels_last(x) if x.ndim == 4 else x.contiguous()).float()
        out = torch.empty_like(dense)
        self.mask.apply(dense, out, x.numel())
        return (out.to(x.dtype),)

    def backward(self, upstream: Tensor) -> Gradients:
        return self.forward(upstream)

    def stock_backward(self, upstream: Tensor) -> Gradients:
        return (self.stock(upstream),)
