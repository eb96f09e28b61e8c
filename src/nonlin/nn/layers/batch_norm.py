"""Batch normalisation of channels-last images, in the kernels while training."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from nonlin.kernels.network import batch_norm
from nonlin.kernels.network.block import parts_for
from nonlin.kernels.vector.machine import CHANNEL_MULTIPLE
from nonlin.nn.kernel_gate import uses_float32_kernels
from nonlin.nn.layers.images import channels_last, empty_images
from nonlin.nn.layers.parts import ELEMENT_WORK
from nonlin.nn.layers.stock import as_stock
from nonlin.nn.operation import Gradients, Operation

_FEWEST_ELEMENTS = 1 << 17  # below this, PyTorch's single call is quicker
_SAMPLE = 32


class BatchNorm2d(nn.BatchNorm2d):
    """`torch.nn.BatchNorm2d`, in the kernels when the channels are a multiple of 16."""

    def forward(self, x: Tensor) -> Tensor:
        if self.momentum is None or not self._suits(x):
            return as_stock(self, super().forward, x)
        x = channels_last(x)
        mean, variance = _statistics(x.detach())
        count = x.numel() // x.shape[1]
        cast(Tensor, self.running_mean).lerp_(mean, self.momentum)
        cast(Tensor, self.running_var).lerp_(variance * (count / (count - 1)), self.momentum)
        cast(Tensor, self.num_batches_tracked).add_(1)
        operation = _Normalisation(mean, (variance + self.eps).rsqrt(), self.eps)
        return operation(x, self.weight, self.bias)

    def _suits(self, x: Tensor) -> bool:
        if not (self.training and self.track_running_stats):
            return False
        per_channel = self.weight, self.bias, self.running_mean, self.running_var
        return (
            uses_float32_kernels(x, *per_channel)
            and x.ndim == 4
            and x.shape[1] % CHANNEL_MULTIPLE == 0
            and x.numel() >= max(_FEWEST_ELEMENTS, 2 * x.shape[1])
            and all(one is not None and one.shape == x.shape[1:2] for one in per_channel)
            and self.num_batches_tracked is not None
            and self.eps > 0
        )


def _statistics(x: Tensor) -> tuple[Tensor, Tensor]:
    # Sums about a rough mean lose no digits, however far from zero a channel lies.
    rows = x.movedim(1, -1).flatten(0, 2)
    rough = rows[:: max(len(rows) // _SAMPLE - 1, 1)].mean(0)
    offset, square = _moments(x, rough, None) / len(rows)
    return rough + offset, (square - offset * offset).clamp_min(0)


def _moments(x: Tensor, centre: Tensor, upstream: Tensor | None) -> Tensor:
    parts, channels = parts_for(x.numel() * ELEMENT_WORK), len(centre)
    sums = x.new_zeros(parts, 2, channels)
    batch_norm.moments(
        parts,
        x=x,
        centre=centre,
        upstream=upstream,
        sums=sums,
        rows=x.numel() // channels,
        channels=channels,
        backward=upstream is not None,
    )
    return sums.sum(0)


def _combined(x: Tensor, upstream: Tensor | None, *table: Tensor) -> Tensor:
    out, channels = empty_images(*x.shape), x.shape[1]
    batch_norm.combine(
        parts_for(x.numel() * ELEMENT_WORK),
        x=x,
        upstream=upstream,
        table=torch.stack(table),
        out=out,
        rows=x.numel() // channels,
        channels=channels,
        backward=upstream is not None,
    )
    return out


@dataclass
class _Normalisation(Operation):
    mean: Tensor
    inverse_deviation: Tensor
    epsilon: float

    def stock(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return nn.functional.batch_norm(x, None, None, weight, bias, True, eps=self.epsilon)

    def forward(self, x: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor]:
        return (_combined(x, None, self.mean, weight * self.inverse_deviation, bias),)

    def backward(self, upstream: Tensor, x: Tensor, weight: Tensor, bias: Tensor) -> Gradients:
        upstream, count = channels_last(upstream), x.numel() // len(weight)
        for_bias, centred = _moments(x, self.mean, upstream)
        for_weight, gain = centred * self.inverse_deviation, weight * self.inverse_deviation
        scale = gain * for_weight * self.inverse_deviation / -count
        for_x = _combined(x, upstream, self.mean, scale, gain * for_bias / -count, gain)
        return for_x, for_weight, for_bias
