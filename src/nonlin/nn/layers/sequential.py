"""Layers in turn, where a dense layer and those that follow it run as one operation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, nn

from nonlin.formula import Formula
from nonlin.kernels.activation.called import called_code
from nonlin.kernels.network import after_product
from nonlin.kernels.network.block import parts_for
from nonlin.kernels.network.dropout import Mask
from nonlin.nn.activation import ActivationModule
from nonlin.nn.functional import activate
from nonlin.nn.kernel_gate import only_runs, uses_float32_kernels
from nonlin.nn.layers.dropout import Dropout, masked
from nonlin.nn.layers.linear import Linear, dense_gradients, dense_product, suits_kernels
from nonlin.nn.layers.parts import ELEMENT_WORK, summed_parts
from nonlin.nn.operation import Gradients, Operation, Outputs

_Layer = TypeVar("_Layer", bound=nn.Module)


class Scale(nn.Module):
    def __init__(self, factor: float) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, x: Tensor) -> Tensor:
        return x * self.factor


class Sequential(nn.Sequential):
    """`torch.nn.Sequential`. It fuses a `Linear` with the formula after it.

    A `Scale` between the two, and a `Dropout` after them, join in.
    """

    def forward(self, input: Tensor) -> Tensor:
        return run_layers(self, input)


_LINEAR, _SCALE = Linear.forward.__code__, Scale.forward.__code__


def run_layers(layers: Iterable[nn.Module], x: Tensor) -> Tensor:
    waiting = list(layers)
    while waiting:
        x, waiting = _fused(waiting, x) or (waiting[0](x), waiting[1:])
    return x


def _fused(layers: list[nn.Module], x: Tensor) -> tuple[Tensor, list[nn.Module]] | None:
    """The output of the first few layers, and the layers that are left, if kernels can give it."""
    linear, *rest = layers
    if not (type(linear) is Linear and uses_float32_kernels(x) and x.ndim in (2, 3)):
        return None
    scale = _pop_if(rest, Scale)
    activation = _pop_if(rest, ActivationModule)
    dropout = _pop_if(rest, Dropout)
    if not (
        only_runs(linear, _LINEAR)
        and (scale is None or only_runs(scale, _SCALE))
        and (activation and activation.fusable and not activation.formula.learned)
        and (dropout is None or dropout.fusable)
    ):
        return None
    weight, bias = linear.weight, linear.bias
    if not suits_kernels(x, weight, bias):
        return None
    if scale:
        weight, bias = scale(weight), None if bias is None else scale(bias)
    operation = _DenseActivation(activation.formula, dropout.draw() if dropout else Mask())
    return operation(x.contiguous(), weight, bias), rest


def _pop_if(layers: list[nn.Module], kind: type[_Layer]) -> _Layer | None:
    """Remove the first layer and return it, if it is of this kind."""
    if not (layers and isinstance(first := layers[0], kind)):
        return None
    del layers[0]
    return first


@dataclass
class _DenseActivation(Operation):
    formula: Formula
    mask: Mask

    def stock(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        activated = activate(self.formula, nn.functional.linear(x, weight, bias), None)
        return masked(activated, self.mask) if self.mask.rate else activated

    def forward(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Outputs:
        summed = dense_product(x, weight, bias)
        out = torch.empty_like(summed)
        after_product.activate(
            parts_for(out.numel() * ELEMENT_WORK),
            summed=summed,
            out=out,
            mask=self.mask.packed(),
            size=out.numel(),
            drops=self.mask.rate > 0,
            saving=self.saving,
            code=called_code(self.formula),
        )
        return out, summed

    def backward(
        self, upstream: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None, slopes: Tensor
    ) -> Gradients:
        parts, columns = parts_for(slopes.numel() * ELEMENT_WORK), len(weight)
        rows = slopes.numel() // columns
        for_summed, sums = x.new_empty(rows, columns), x.new_empty(parts, columns)
        after_product.gradients(parts, upstream, slopes, for_summed, sums, rows, columns)
        for_bias = summed_parts(sums) if self.wanted[2] else None
        return *dense_gradients(for_summed, x, weight, self.wanted), for_bias
