"""f(x), or f(x) · factor, in one kernel each way."""

from typing import Any

import torch
from torch import Tensor

from nonlin.formula import Formula
from nonlin.kernels.activation import elementwise
from nonlin.nn import derived
from nonlin.nn.allocation import empty_like, laid_out, laid_out_gradient
from nonlin.nn.operation import Gradients, Operation, Outputs

_KERNEL_DTYPES = {torch.bfloat16: "bfloat16", torch.float32: "float32", torch.float64: "float64"}


class Elementwise(Operation):
    """The inputs are x, the learned values or None, and None or a factor of x's shape and dtype."""

    def __init__(self, formula: Formula, channel_dim: int) -> None:
        self.formula, self.channel_dim = formula, channel_dim

    def stock(self, x: Tensor, table: Tensor | None, factor: Tensor | None) -> Tensor:
        value = derived.value(self.formula, x, table, self.channel_dim)
        return value if factor is None else value * factor

    def forward(self, x: Tensor, table: Tensor | None, factor: Tensor | None) -> Outputs:
        out = _output(x)
        elementwise.forward(
            self.formula,
            _KERNEL_DTYPES[out.dtype],
            x=laid_out(x, out, spare=out),
            out=out,
            size=out.numel(),
            factor=None if factor is None else laid_out(factor, out),
            **self._channels(table, out),
        )
        return (out if out.dtype is x.dtype else out.to(x.dtype),)

    def backward(
        self, upstream: Tensor, x: Tensor, table: Tensor | None, factor: Tensor | None
    ) -> Gradients:
        for_x = _output(x)
        for_factor = None if factor is None else _output(for_x)
        upstream, sums = laid_out_gradient(upstream, for_x), None
        if table is not None:
            sums = table.new_zeros(elementwise.parts_for(x.numel()), *table.shape)
        elementwise.backward(
            self.formula,
            _KERNEL_DTYPES[for_x.dtype],
            x=laid_out(x, for_x, spare=for_x),
            upstream=upstream,
            out=for_x,
            size=for_x.numel(),
            uniform=not upstream.ndim,
            sums=sums,
            factor=None if factor is None else laid_out(factor, for_x, spare=for_factor),
            for_factor=for_factor,
            **self._channels(table, for_x),
        )
        return for_x, None if sums is None else sums.sum(0), for_factor

    def differentiable_backward(
        self, upstream: Tensor, x: Tensor, table: Tensor | None, factor: Tensor | None
    ) -> Gradients:
        """The slope is one more kernel call, on the derivative, whose own backward is the same."""
        if self.wanted[1] or x.dtype is not derived.working_dtype(x):
            return self.stock_backward(upstream, x, table, factor)
        slope = Elementwise(self.formula.derivative(), self.channel_dim)(x, table, None)
        if factor is not None:
            for_factor = Elementwise(self.formula, self.channel_dim)(x, table, upstream)
            return upstream * factor * slope, None, for_factor
        return upstream * slope, None, None

    def stock_backward(
        self, upstream: Tensor, x: Tensor, table: Tensor | None, factor: Tensor | None
    ) -> Gradients:
        arguments = self.formula, x, table, self.channel_dim
        if factor is None:
            return *derived.gradients(*arguments, upstream), None
        for_factor = upstream * derived.value(*arguments)
        return *derived.gradients(*arguments, upstream * factor), for_factor

    def _channels(self, table: Tensor | None, dense: Tensor) -> dict[str, Any]:
        if table is None:
            return {}
        channels = table.shape[1]
        inner = dense.stride(self.channel_dim) if channels > 1 else None
        return {"parameters": table, "channels": channels, "inner": inner}


def _output(x: Tensor) -> Tensor:
    """Dense memory in x's order, of a dtype that the kernels have."""
    return empty_like(x, x.dtype if x.dtype in _KERNEL_DTYPES else torch.float32)
