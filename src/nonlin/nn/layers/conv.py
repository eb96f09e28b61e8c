"""3×3 convolutions in the kernels: directly for a first layer, else by Winograd's method."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from nonlin.formula import Formula, parse
from nonlin.kernels.activation.called import called_code
from nonlin.kernels.activation.staged import backward_code, code_of
from nonlin.kernels.network import direct, winograd
from nonlin.kernels.network.block import parts_for
from nonlin.kernels.network.winograd_transforms import FILTER_TRANSFORM
from nonlin.kernels.vector.machine import CHANNEL_MULTIPLE
from nonlin.nn.functional import activate
from nonlin.nn.kernel_gate import only_runs, uses_float32_kernels
from nonlin.nn.layers.fusing import fused_activation
from nonlin.nn.layers.images import channels_last, empty_images
from nonlin.nn.layers.stock import as_stock
from nonlin.nn.operation import Gradients, Operation, Outputs
from nonlin.nn.torch_internals import convolves_as_stock

_MOST_FILTERS = 256 * 256  # inputs × outputs; transformed, they must stay near the cache
_IDENTITY = parse("x")


class Conv2d(nn.Conv2d):
    """`torch.nn.Conv2d`, in the kernels when it is 3×3 with stride 1 and its channels suit."""

    def forward(self, x: Tensor) -> Tensor:
        if not (call := _as_3x3(self, x)):
            return as_stock(self, super().forward, x)
        if call.suits_direct():
            return _Direct(_IDENTITY)(*call.inputs_after_padding(), None)
        if call.suits_winograd():
            return _Winograd(call.padding)(channels_last(x), call.weight, call.bias_or_zeros())
        return nn.functional.conv2d(x, call.weight, call.bias, padding=call.padding)


_FORWARDS = Conv2d.forward.__code__, nn.Conv2d.forward.__code__


class ConvActivation(nn.Module):
    """A convolution and its activation: one pass, where it is a network's first layer."""

    def __init__(self, conv: nn.Conv2d, activation: nn.Module) -> None:
        super().__init__()
        self.conv, self.activation = conv, activation

    def forward(self, x: Tensor) -> Tensor:
        call = fusable_convolution(self.conv, x)
        if (
            call
            and call.suits_direct()
            and (fused := fused_activation(self.activation, call.weight.shape[0]))
        ):
            return _Direct(fused.formula)(*call.inputs_after_padding(), fused.table)
        activated: Tensor = self.activation(self.conv(x))
        return activated


class Convolution(NamedTuple):
    """A call of a 3×3 convolution with stride 1."""

    x: Tensor
    weight: Tensor
    bias: Tensor | None
    padding: int

    def suits_direct(self) -> bool:
        needs_x_gradient = self.x.requires_grad and torch.is_grad_enabled()
        return self.x.shape[1] <= direct.MOST_INPUTS and not needs_x_gradient and self._suits()

    def suits_winograd(self) -> bool:
        (images, inputs, _, _), (height, width) = self.x.shape, self._output_size()
        return (
            inputs % CHANNEL_MULTIPLE == 0
            and self._suits()
            and inputs * self.weight.shape[0] <= _MOST_FILTERS
            and min(height, width) >= 3
            and images * height * width >= 4 * inputs  # to repay transforming the filters
        )

    def bias_or_zeros(self) -> Tensor:
        return self.weight.new_zeros(self.weight.shape[0]) if self.bias is None else self.bias

    def inputs_after_padding(self) -> tuple[Tensor, Tensor, Tensor]:
        """The input, weight and bias of the same convolution without padding."""
        x = nn.functional.pad(self.x, (1, 1, 1, 1)) if self.padding else self.x
        return channels_last(x), self.weight, self.bias_or_zeros()

    def _suits(self) -> bool:
        weight, bias = self.weight, self.bias
        return (
            uses_float32_kernels(weight, bias)
            and weight.shape[1:] == (self.x.shape[1], 3, 3)
            and weight.shape[0] % CHANNEL_MULTIPLE == 0
            and (bias is None or bias.shape == weight.shape[:1])
            and min(self._output_size()) > 0
        )

    def _output_size(self) -> tuple[int, int]:
        lost = 2 - 2 * self.padding
        return self.x.shape[2] - lost, self.x.shape[3] - lost


def fusable_convolution(conv: nn.Conv2d, x: Tensor) -> Convolution | None:
    """The convolution of x, if a kernel may stand in for calling the module."""
    call = _as_3x3(conv, x) if type(conv) in (Conv2d, nn.Conv2d) else None
    return call if call and only_runs(conv, *_FORWARDS) else None


def _as_3x3(conv: nn.Conv2d, x: Tensor) -> Convolution | None:
    """The weight is read once: a parametrisation such as spectral norm changes at each read."""
    if not (
        uses_float32_kernels(x)
        and x.ndim == 4
        and conv.kernel_size == (3, 3)
        and conv.stride == conv.dilation == (1, 1)
        and conv.groups == 1
        and conv.padding in ((0, 0), (1, 1), "valid", "same")
        and conv.padding_mode == "zeros"
        and convolves_as_stock(conv)
    ):
        return None
    return Convolution(x, conv.weight, conv.bias, int(conv.padding in ((1, 1), "same")))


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
        kept = torch.empty_like(out) if self.saving and self.formula != _IDENTITY else None
        direct.convolve_and_activate(
            parts_for(out.numel() * 9 * inputs),
            x=x,
            filters=weight.permute(2, 3, 1, 0),
            bias=bias,
            table=table,
            out=out,
            kept=kept,
            saving=kept is not None,
            images=images,
            height=height,
            width=width,
            inputs=inputs,
            outputs=len(weight),
            code=called_code(self.formula),
        )
        return out, kept

    def backward(
        self,
        upstream: Tensor,
        x: Tensor,
        weight: Tensor,
        bias: Tensor,
        table: Tensor | None,
        kept: Tensor | None,
    ) -> Gradients:
        images, inputs, height, width = x.shape
        code, parts = backward_code(self.formula), parts_for(upstream.numel() * 9 * inputs)
        if kept is None:  # The identity's slope is 1, whatever stands in for its input.
            code, kept = code_of(_IDENTITY), upstream
        sums = x.new_zeros(parts, 9 * inputs + 1 + code.parameters, len(weight))
        direct.activated_gradients(
            parts,
            x=x,
            table=table,
            upstream=upstream,
            kept=kept,
            sums=sums,
            images=images,
            height=height,
            width=width,
            inputs=inputs,
            outputs=len(weight),
            code=code,
        )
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
            parts_for(out.numel() * 3 * inputs),
            x=x,
            filters=winograd_filters(weight),
            bias=bias,
            out=out,
            images=images,
            height=height,
            width=width,
            padding=self.padding,
            inputs=inputs,
            outputs=len(weight),
        )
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
            parts,
            x=x,
            upstream=upstream,
            sums=sums,
            images=images,
            height=height,
            width=width,
            padding=self.padding,
            inputs=inputs,
            outputs=outputs,
        )
        taps = torch.from_numpy(FILTER_TRANSFORM).T @ sums.sum(0)
        return taps.view(3, 3, inputs, outputs).permute(3, 2, 0, 1)
