"""An activation with the 2×2 max-pooling after it, and the convolution before it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from nonlin.formula import Formula
from nonlin.kernels.activation.staged import code_for_kept, code_of
from nonlin.kernels.network import pooling, sparse, winograd
from nonlin.kernels.network.block import parts_for
from nonlin.kernels.network.dropout import Mask
from nonlin.kernels.vector.machine import FLOAT32_LANES
from nonlin.nn.execution import has_hooks, uses_float32_kernels
from nonlin.nn.functional import activate
from nonlin.nn.layers import conv as convolutions
from nonlin.nn.layers.dropout import Dropout, masked
from nonlin.nn.layers.images import ELEMENT_WORK, channels_last, empty_images, inlined
from nonlin.nn.layers.operation import Gradients, Operation, Outputs


class ActivationPool(nn.Module):
    """An activation, then 2×2 max-pooling."""

    def __init__(self, activation: nn.Module) -> None:
        super().__init__()
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        return _activate_and_pool(self.activation, x)


class ConvPool(nn.Module):
    """A convolution, an activation, 2×2 max-pooling, then dropout at the given rate."""

    def __init__(self, conv: nn.Conv2d, activation: nn.Module, dropout: float = 0.0) -> None:
        super().__init__()
        self.conv, self.activation, self.dropout = conv, activation, Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        conv = self.conv
        if (
            convolutions.is_bare(conv)
            and convolutions.suits_winograd(conv, x)
            and type(self.dropout) is Dropout
            and not has_hooks(self.dropout)
            and (fused := inlined(self.activation, conv.out_channels))
        ):
            operation = _ConvPool(fused[0], self.dropout.draw())
            return operation(
                convolutions.padded(conv, x), conv.weight, convolutions.bias_of(conv), fused[1]
            )
        dropped: Tensor = self.dropout(_activate_and_pool(self.activation, conv(x)))
        return dropped


def _activate_and_pool(activation: nn.Module, x: Tensor) -> Tensor:
    suits = uses_float32_kernels(x) and x.ndim == 4 and min(x.shape[2:]) >= 2
    if suits and (fused := inlined(activation, x.shape[1])):
        return _Pool(fused[0])(channels_last(x), fused[1])
    return nn.functional.max_pool2d(activation(x), 2)


def _pooled_buffers(saving: bool, *shape: int) -> Outputs:
    """The output, the winners and their corners."""
    kept = shape if saving else (0, 0, 0, 0)
    return empty_images(*shape), empty_images(*kept), empty_images(*kept, dtype=torch.int8)


@dataclass
class _Pool(Operation):
    formula: Formula

    def stock(self, x: Tensor, table: Tensor | None) -> Tensor:
        return nn.functional.max_pool2d(activate(self.formula, x, table), 2)

    def forward(self, x: Tensor, table: Tensor | None) -> Outputs:
        images, channels, height, width = x.shape
        buffers = _pooled_buffers(self.saving, images, channels, height // 2, width // 2)
        pooling.pool(
            parts_for(x.numel() * ELEMENT_WORK), x, table, *buffers, Mask().packed(),
            int(self.saving), images, height, width, channels, code=code_of(self.formula),
        )  # fmt: skip
        return buffers

    def backward(
        self, upstream: Tensor, x: Tensor, table: Tensor | None, *kept: Tensor
    ) -> Gradients:
        images, channels, height, width = x.shape
        code, parts = code_for_kept(self.formula), parts_for(x.numel() * ELEMENT_WORK)
        for_x = torch.zeros_like(x) if height % 2 or width % 2 else torch.empty_like(x)
        sums = x.new_zeros(parts, code.parameters, channels)
        pooling.unpool(
            parts, for_x, table, sums, channels_last(upstream), *kept, Mask().packed(),
            images, height, width, channels, code=code,
        )  # fmt: skip
        return for_x, sums.sum(0)


@dataclass
class _ConvPool(Operation):
    formula: Formula
    mask: Mask

    def stock(self, x: Tensor, weight: Tensor, bias: Tensor, table: Tensor | None) -> Tensor:
        pooled = _Pool(self.formula).stock(nn.functional.conv2d(x, weight, bias), table)
        return masked(pooled, self.mask)

    def forward(self, x: Tensor, weight: Tensor, bias: Tensor, table: Tensor | None) -> Outputs:
        (images, inputs, height, width), outputs = x.shape, len(weight)
        buffers = _pooled_buffers(self.saving, images, outputs, height // 2 - 1, width // 2 - 1)
        winograd.convolve_and_pool(
            parts_for(x.numel() * 3 * outputs), x, convolutions.winograd_filters(weight), bias,
            table, *buffers, self.mask.packed(), int(self.saving), images, height, width,
            inputs=inputs, outputs=outputs, code=code_of(self.formula),
        )  # fmt: skip
        return buffers

    def backward(
        self, upstream: Tensor, x: Tensor, weight: Tensor, bias: Tensor, table: Tensor | None,
        *kept: Tensor,
    ) -> Gradients:  # fmt: skip
        (images, inputs, height, width), outputs = x.shape, len(weight)
        code, parts = (
            code_for_kept(self.formula),
            parts_for(x.numel() * 3 * outputs, min(images, 8)),
        )
        for_x = torch.empty_like(x) if self.wanted[0] else None
        sums = x.new_zeros(parts, 9 * inputs + 1 + code.parameters, outputs)
        filters = (
            torch.unflatten(weight, 1, (-1, FLOAT32_LANES)).permute(1, 0, 3, 4, 2).contiguous()
        )
        sparse.pooled_gradients(
            parts, x, filters, table, channels_last(upstream), *kept, self.mask.packed(), for_x,
            sums, int(self.wanted[0]), images, height,
            width=width, inputs=inputs, outputs=outputs, code=code,
        )  # fmt: skip
        for_weight, for_bias, for_table = torch.split(sums.sum(0), [9 * inputs, 1, code.parameters])
        return (
            for_x,
            for_weight.view(outputs, 3, 3, inputs).permute(0, 3, 1, 2),
            for_bias[0],
            for_table,
        )
