"""Batch normalisation of channels-last images, in the kernels while training."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from nonlin.kernels.network import batch_norm
from nonlin.kernels.network.block import parts_for
from nonlin.kernels.vector.machine import CHANNEL_MULTIPLE
from nonlin.nn.execution import uses_float32_kernels
from nonlin.nn.layers.images import ELEMENT_WORK, channels_last
from nonlin.nn.layers.operation import Gradients, Operation

_FEWEST_ELEMENTS = 1 << 17  # below this, PyTorch's single call is quicker
_SAMPLE = 32


class BatchNorm2d(nn.BatchNorm2d):
    """`torch.nn.BatchNorm2d`, in the kernels when the channels are a multiple of 16."""

    def forward(self, x: Tensor) -> Tensor:
        if not (
            self.training
            and self.affine
            and self.track_running_stats
            and self.momentum is not None
            and uses_float32_kernels(x, self.weight, self.bias, self.running_mean)
            and x.ndim == 4
            and x.shape[1] == self.num_features
            and self.num_features % CHANNEL_MULTIPLE == 0
            and x.numel() >= max(_FEWEST_ELEMENTS, 2 * self.num_features)
        ):
            return super().forward(x)
        x = channels_last(x)
        mean, variance = _statistics(x.detach())
        count = x.numel() // self.num_features
        cast(Tensor, self.running_mean).lerp_(mean, self.momentum)
        cast(Tensor, self.running_var).lerp_(variance * (count / (count - 1)), self.momentum)
        cast(Tensor, self.num_batches_tracked).add_(1)
        operation = _Normalisation(mean, (variance + self.eps).rsqrt(), self.eps)
        return operation(x, self.weight, self.bias)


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
        parts, x, centre, upstream, sums, x.numel() // channels, channels,
        backward=upstream is not None,
    )  # fmt: skip
    return sums.sum(0)


def _combined(x: Tensor, upstream: Tensor | None, *table: Tensor) -> Tensor:
    out, channels = torch.empty_like(x), x.shape[1]
    batch_norm.combine(
        parts_for(x.numel() * ELEMENT_WORK), x, upstream, torch.stack(table), out,
        x.numel() // channels, channels, backward=upstream is not None,
    )  # fmt: skip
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
