"""3×3 convolutions in the kernels: directly for a first layer, else by Winograd's method."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from nonlin.catalogue import get
from nonlin.formula import Formula
from nonlin.kernels.activation.staged import code_for_kept, code_of
from nonlin.kernels.network import direct, winograd
from nonlin.kernels.network.block import parts_for
from nonlin.kernels.network.winograd_transforms import FILTER_TRANSFORM
from nonlin.kernels.vector.machine import CHANNEL_MULTIPLE
from nonlin.nn.execution import has_hooks, uses_float32_kernels
from nonlin.nn.functional import activate
from nonlin.nn.layers.images import channels_last, empty_images, inlined
from nonlin.nn.layers.operation import Gradients, Operation, Outputs

_MOST_FILTERS = 256 * 256  # inputs × outputs; transformed, they must stay near the cache
_IDENTITY = get("linear").formula


class Conv2d(nn.Conv2d):
    """`torch.nn.Conv2d`, in the kernels when it is 3×3 with stride 1 and its channels suit."""

    def forward(self, x: Tensor) -> Tensor:
        if suits_direct(self, x):
            return _Direct(_IDENTITY)(padded(self, x), self.weight, bias_of(self), None)
        if suits_winograd(self, x):
            return _Winograd(_padding(self))(channels_last(x), self.weight, bias_of(self))
        return super().forward(x)


class ConvActivation(nn.Module):
    """A convolution and its activation: one pass, where it is a network's first layer."""

    def __init__(self, conv: nn.Conv2d, activation: nn.Module) -> None:
        super().__init__()
        self.conv, self.activation = conv, activation

    def forward(self, x: Tensor) -> Tensor:
        conv = self.conv
        suits = is_bare(conv) and suits_direct(conv, x)
        if suits and (fused := inlined(self.activation, conv.out_channels)):
            return _Direct(fused[0])(padded(conv, x), conv.weight, bias_of(conv), fused[1])
        activated: Tensor = self.activation(conv(x))
        return activated


def is_bare(conv: nn.Conv2d) -> bool:
    """Whether calling the module would convolve, and do nothing else."""
    return type(conv) in (Conv2d, nn.Conv2d) and not has_hooks(conv)


def suits_direct(conv: nn.Conv2d, x: Tensor) -> bool:
    suits = conv.in_channels <= direct.MOST_INPUTS and _suits(conv, x)
    return suits and not (x.requires_grad and torch.is_grad_enabled())


def suits_winograd(conv: nn.Conv2d, x: Tensor) -> bool:
    if conv.in_channels % CHANNEL_MULTIPLE or not _suits(conv, x):
        return False
    height, width = output_size(conv, x)
    return (
        conv.in_channels * conv.out_channels <= _MOST_FILTERS
        and min(height, width) >= 3
        and len(x) * height * width >= 4 * conv.in_channels  # to repay transforming the filters
    )


def _suits(conv: nn.Conv2d, x: Tensor) -> bool:
    weight = conv.weight
    return (
        uses_float32_kernels(x, weight, conv.bias)
        and x.ndim == 4
        and weight.shape == (conv.out_channels, conv.in_channels, 3, 3)
        and x.shape[1] == conv.in_channels
        and conv.out_channels % CHANNEL_MULTIPLE == 0
        and conv.stride == conv.dilation == (1, 1)
        and conv.padding in ((0, 0), (1, 1), "valid", "same")
        and conv.padding_mode == "zeros"
        and min(output_size(conv, x)) > 0
    )


def _padding(conv: nn.Conv2d) -> int:
    return int(conv.padding in ((1, 1), "same"))


def output_size(conv: nn.Conv2d, x: Tensor) -> tuple[int, int]:
    lost = 2 - 2 * _padding(conv)
    return x.shape[2] - lost, x.shape[3] - lost


def padded(conv: nn.Conv2d, x: Tensor) -> Tensor:
    return channels_last(nn.functional.pad(x, (1, 1, 1, 1)) if _padding(conv) else x)


def bias_of(conv: nn.Conv2d) -> Tensor:
    return conv.weight.new_zeros(conv.out_channels) if conv.bias is None else conv.bias.contiguous()


def winograd_filters(weight: Tensor) -> Tensor:
    return torch.from_numpy(FILTER_TRANSFORM) @ weight.permute(2, 3, 1, 0).reshape(9, -1)


@dataclass
class _Direct(Operation):
    formula: Formula

    def stock(self, x: Tensor, weight: Tensor, bias: Tensor, table: Tensor | None) -> Tensor:
        return activate(self.formula, nn.functional.conv2d(x, weight, bias), table)

    def forward(self, x: Tensor, weight: Tensor, bias: Tensor, table: Tensor | None) -> Outputs:
        images, inputs, height, width = x.shape
        out = empty_images(images, len(weight), height - 2, width - 2)
        kept = torch.empty_like(out) if self.saving else None
        direct.convolve_and_activate(
            parts_for(out.numel() * 9 * inputs), x, weight.permute(2, 3, 1, 0).contiguous(), bias,
            table, out, kept, int(self.saving), images, height, width,
            inputs=inputs, outputs=len(weight), code=code_of(self.formula),
        )  # fmt: skip
        return out, kept

    def backward(
        self, upstream: Tensor, x: Tensor, weight: Tensor, bias: Tensor, table: Tensor | None,
        kept: Tensor,
    ) -> Gradients:  # fmt: skip
        images, inputs, height, width = x.shape
        code, parts = code_for_kept(self.formula), parts_for(upstream.numel() * 9 * inputs)
        sums = x.new_zeros(parts, 9 * inputs + 1 + code.parameters, len(weight))
        direct.activated_gradients(
            parts, x, table, channels_last(upstream), kept, sums,
            images, height, width, inputs=inputs, outputs=len(weight), code=code,
        )  # fmt: skip
        for_weight, for_bias, for_table = torch.split(sums.sum(0), [9 * inputs, 1, code.parameters])
        return None, for_weight.view(3, 3, inputs, -1).permute(3, 2, 0, 1), for_bias[0], for_table


@dataclass
class _Winograd(Operation):
    padding: int

    def stock(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return nn.functional.conv2d(x, weight, bias, padding=self.padding)

    def forward(self, x: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor]:
        images, inputs, height, width = x.shape
        lost = 2 - 2 * self.padding
        out = empty_images(images, len(weight), height - lost, width - lost)
        winograd.convolve(
            parts_for(out.numel() * 3 * inputs), x, winograd_filters(weight), bias, out,
            images, height, width, self.padding, inputs=inputs, outputs=len(weight),
        )  # fmt: skip
        return (out,)

    def backward(self, upstream: Tensor, x: Tensor, weight: Tensor, bias: Tensor) -> Gradients:
        upstream = channels_last(upstream)
        for_x, for_weight, for_bias = self.wanted
        return (
            self._for_x(upstream, weight) if for_x else None,
            self._for_weight(upstream, x) if for_weight else None,
            upstream.sum((0, 2, 3)) if for_bias else None,
        )

    def _for_x(self, upstream: Tensor, weight: Tensor) -> Tensor:
        mirrored = weight.flip(2, 3).transpose(0, 1)
        no_bias = weight.new_zeros(len(mirrored))
        return _Winograd(2 - self.padding).forward(upstream, mirrored, no_bias)[0]

    def _for_weight(self, upstream: Tensor, x: Tensor) -> Tensor:
        (images, inputs, height, width), outputs = x.shape, upstream.shape[1]
        # Each part has sums of its own, so a part must have many pixels for its channels.
        parts = parts_for(
            upstream.numel() * 3 * inputs, upstream.numel() // outputs // (32 * inputs)
        )
        sums = x.new_zeros(parts, 36, inputs * outputs)
        winograd.filter_gradients(
            parts, x, upstream, sums, images, height, width, self.padding,
            inputs=inputs, outputs=outputs,
        )  # fmt: skip
        taps = torch.from_numpy(FILTER_TRANSFORM).T @ sums.sum(0)
        return taps.view(3, 3, inputs, outputs).permute(3, 2, 0, 1)
