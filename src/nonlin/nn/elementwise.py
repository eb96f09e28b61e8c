"""f(x), or f(x) · factor, in one kernel each way."""

from typing import Any

import torch
from torch import Tensor

from nonlin.formula import Formula
from nonlin.kernels.activation import elementwise
from nonlin.nn import derived
from nonlin.nn.allocation import empty_like
from nonlin.nn.operation import Gradients, Operation, Outputs

_KERNEL_DTYPES = {torch.bfloat16: "bfloat16", torch.float32: "float32", torch.float64: "float64"}


class Elementwise(Operation):
    """The inputs are x, the learned values or None, and None or a factor of x's shape and dtype."""

    _slope: Tensor | None = None
    """f′(x), from a backward pass that will be differentiated, for the passes that follow it."""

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
            x=_laid_out(x, out, spare=out),
            out=out,
            size=out.numel(),
            factor=None if factor is None else _laid_out(factor, out),
            **self._channels(table, out),
        )
        return (out if out.dtype is x.dtype else out.to(x.dtype),)

    def backward(
        self, upstream: Tensor, x: Tensor, table: Tensor | None, factor: Tensor | None
    ) -> Gradients:
        for_x = _output(x)
        for_factor = None if factor is None else _output(for_x)
        # The gradient of a sum is one number, expanded.
        uniform = upstream.dtype is for_x.dtype and x.numel() > 0 and not any(upstream.stride())
        for_table = elementwise.backward(
            self.formula,
            _KERNEL_DTYPES[for_x.dtype],
            x=_laid_out(x, for_x, spare=for_x),
            upstream=upstream.as_strided((), ()) if uniform else _laid_out(upstream, for_x),
            out=for_x,
            size=for_x.numel(),
            uniform=uniform,
            factor=None if factor is None else _laid_out(factor, for_x, spare=for_factor),
            for_factor=for_factor,
            **self._channels(table, for_x),
        )
        return for_x, None if for_table is None else torch.from_numpy(for_table), for_factor

    def gradients_at_hand(self, upstream: Tensor) -> Gradients | None:
        slope = self._slope
        if slope is None or (torch.is_grad_enabled() and _is_spent(slope)):
            return None
        if not torch.is_grad_enabled():  # as a rule the last pass, so let the memory go
            self._slope = None
        return upstream * slope, None, None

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
        if table is None:
            self._slope = slope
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


def _is_spent(result: Tensor) -> bool:
    """Whether a backward pass has freed what is needed to differentiate this result."""
    try:
        getattr(result.grad_fn, "saved_tensors", None)
    except RuntimeError:
        return True
    return False


def _output(x: Tensor) -> Tensor:
    """Dense memory in x's order, of a dtype that the kernels have."""
    return empty_like(x, x.dtype if x.dtype in _KERNEL_DTYPES else torch.float32)


def _laid_out(tensor: Tensor, model: Tensor, spare: Tensor | None = None) -> Tensor:
    """`tensor` with the dense `model`'s strides and dtype, copied to `spare` if it must be."""
    if tensor.dtype is model.dtype and tensor.stride() == model.stride():
        return tensor
    return (_output(model) if spare is None else spare).copy_(tensor)
