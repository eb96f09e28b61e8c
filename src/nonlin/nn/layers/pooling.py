"""An activation with the 2×2 max-pooling after it, and the convolution before it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from nonlin.formula import Formula
from nonlin.kernels.activation.called import called_code
from nonlin.kernels.activation.staged import backward_code, code_of
from nonlin.kernels.network import pooling, sparse, winograd
from nonlin.kernels.network.block import parts_for
from nonlin.kernels.network.dropout import Mask
from nonlin.nn.functional import activate
from nonlin.nn.kernel_gate import uses_float32_kernels
from nonlin.nn.layers.conv import fusable_convolution, winograd_filters
from nonlin.nn.layers.dropout import Dropout, masked
from nonlin.nn.layers.fusing import fused_activation
from nonlin.nn.layers.images import channels_last, empty_images
from nonlin.nn.layers.parts import ELEMENT_WORK
from nonlin.nn.operation import Gradients, Operation, Outputs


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
        call, dropout = fusable_convolution(self.conv, x), self.dropout
        if (
            call
            and call.suits_winograd()
            and isinstance(dropout, Dropout)
            and dropout.fusable
            and (fused := fused_activation(self.activation, call.weight.shape[0]))
        ):
            operation = _ConvPool(fused.formula, dropout.draw())
            return operation(*call.inputs_after_padding(), fused.table)
        dropped: Tensor = dropout(_activate_and_pool(self.activation, self.conv(x)))
        return dropped


def _activate_and_pool(activation: nn.Module, x: Tensor) -> Tensor:
    suits = uses_float32_kernels(x) and x.ndim == 4 and min(x.shape[2:]) >= 2
    if suits and (fused := fused_activation(activation, x.shape[1])):
        return _Pool(fused.formula)(channels_last(x), fused.table)
    return nn.functional.max_pool2d(activation(x), 2)


def _pooled_buffers(saving: bool, *shape: int) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """The output and, for a backward pass, each window's winner and its corner."""
    if not saving:
        return empty_images(*shape), None, None
    return empty_images(*shape), empty_images(*shape), empty_images(*shape, dtype=torch.int8)


@dataclass
class _Pool(Operation):
    formula: Formula

    def stock(self, x: Tensor, table: Tensor | None) -> Tensor:
        return nn.functional.max_pool2d(activate(self.formula, x, table), 2)

    def forward(self, x: Tensor, table: Tensor | None) -> Outputs:
        images, channels, height, width = x.shape
        shape = images, channels, height // 2, width // 2
        out, winners, corners = _pooled_buffers(self.saving, *shape)
        pooling.pool(
            parts_for(x.numel() * ELEMENT_WORK),
            x=x,
            table=table,
            out=out,
            winners=winners,
            corners=corners,
            mask=Mask().packed(),
            saving=self.saving,
            images=images,
            height=height,
            width=width,
            channels=channels,
            code=code_of(self.formula),
        )
        return out, winners, corners

    def backward(
        self, upstream: Tensor, x: Tensor, table: Tensor | None, winners: Tensor, corners: Tensor
    ) -> Gradients:
        images, channels, height, width = x.shape
        code, parts = backward_code(self.formula), parts_for(x.numel() * ELEMENT_WORK)
        for_x = empty_images(*x.shape)
        if height % 2 or width % 2:
            for_x.zero_()
        sums = x.new_zeros(parts, code.parameters, channels)
        pooling.unpool(
            parts,
            x_gradient=for_x,
            table=table,
            sums=sums,
            upstream=upstream,
            winners=winners,
            corners=corners,
            mask=Mask().packed(),
            images=images,
            height=height,
            width=width,
            channels=channels,
            code=code,
        )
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
        shape = images, outputs, height // 2 - 1, width // 2 - 1
        out, winners, corners = _pooled_buffers(self.saving, *shape)
        winograd.convolve_and_pool(
            parts_for(x.numel() * 3 * outputs),
            x=x,
            filters=winograd_filters(weight),
            bias=bias,
            table=table,
            out=out,
            winners=winners,
            corners=corners,
            mask=self.mask.packed(),
            saving=self.saving,
            images=images,
            height=height,
            width=width,
            inputs=inputs,
            outputs=outputs,
            code=called_code(self.formula),
        )
        return out, winners, corners

    def backward(
        self,
        upstream: Tensor,
        x: Tensor,
        weight: Tensor,
        bias: Tensor,
        table: Tensor | None,
        winners: Tensor,
        corners: Tensor,
    ) -> Gradients:
        (images, inputs, height, width), outputs = x.shape, len(weight)
        code = backward_code(self.formula)
        parts = parts_for(x.numel() * 3 * outputs, min(images, 8))
        for_x = empty_images(*x.shape) if self.wanted[0] else None
        sums = x.new_zeros(parts, 9 * inputs + 1 + code.parameters, outputs)
        rows, channels = sparse.filter_piece(inputs)
        pieces = weight.reshape(outputs, -1, channels, 3 // rows, rows, 3)
        sparse.pooled_gradients(
            parts,
            x=x,
            filters=pieces.permute(3, 1, 0, 4, 5, 2),
            table=table,
            upstream=upstream,
            winners=winners,
            corners=corners,
            mask=self.mask.packed(),
            x_gradient=for_x,
            sums=sums,
            wants_x=self.wanted[0],
            images=images,
            height=height,
            width=width,
            inputs=inputs,
            outputs=outputs,
            code=code,
        )
        for_weight, for_bias, for_table = torch.split(sums.sum(0), [9 * inputs, 1, code.parameters])
        return (
            for_x,
            for_weight.view(outputs, 3, 3, inputs).permute(0, 3, 1, 2),
            for_bias[0],
            for_table,
        )
