"""A formula applied to a tensor: in the CPU kernels where they may run, else in stock operations.

Learned values come as one table, [parameter, 1 or channel].
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, fx

from nonlin.errors import NonlinError
from nonlin.formula import Formula, parse
from nonlin.kernels.activation import elementwise
from nonlin.nn import derived
from nonlin.nn.allocation import empty_like
from nonlin.nn.execution import uses_kernels

_KERNEL_DTYPES = {torch.bfloat16: "bfloat16", torch.float32: "float32", torch.float64: "float64"}

_parsed = cache(parse)


def evaluate(formula: Formula, x: Tensor, order: int = 0) -> Tensor:
    """The value (order 0) or a derivative, with learned parameters at their initial values."""
    if torch.compiler.is_compiling():
        _prepare_at_start(formula, order)
    return activate(_at_start(formula, order), x)


def _at_start(formula: Formula, order: int) -> Formula:
    return _at_start(formula, order - 1).derivative() if order else formula.frozen()


def _prepare_at_start(formula: Formula, order: int) -> None:
    derived.prepare(_at_start(formula, order))


# Run it, not trace it: what `torch.compiler.assume_constant_result` does, without its slow import.
vars(_prepare_at_start)["_dynamo_marked_constant"] = True


def activate(
    formula: Formula,
    x: Tensor,
    table: Tensor | None = None,
    channel_dim: int = 1,
    factor: Tensor | None = None,
) -> Tensor:
    """Return f(x), or f(x) * factor."""
    if isinstance(x, fx.Proxy):
        arguments = formula.text, x, table, channel_dim, factor
        return x.tracer.create_proxy("call_function", activate_text, arguments, {})
    x = _floating(x)
    if table is not None:
        _check_channels(table.shape[1], x, channel_dim)
        table = table.to(derived.working_dtype(x))
    if not uses_kernels(x, table, factor):
        result = derived.value(formula, x, table, channel_dim)
    elif factor is None or (factor.shape == x.shape and factor.dtype is x.dtype):
        return _Kernels.apply(formula, x, table, channel_dim, factor)  # type: ignore
    else:
        result = activate(formula, x, table, channel_dim)
    return result if factor is None else result * factor


def activate_text(text: str, *arguments: Any) -> Tensor:
    """`activate` as one node of a `torch.fx` graph, which can hold text but not a formula."""
    return activate(_parsed(text), *arguments)


def _check_channels(channels: int, x: Tensor, dim: int) -> None:
    if channels > 1 and not (-x.ndim <= dim < x.ndim and x.shape[dim] == channels):
        raise NonlinError(
            f"The activation expects {channels} channels in dimension {dim} (its channel_dim), "
            f"but the input has shape {tuple(x.shape)}."
        )


def _floating(x: Tensor) -> Tensor:
    if x.is_floating_point():
        return x
    if x.is_complex():
        raise NonlinError(f"An activation takes real numbers, not {x.dtype}.")
    return x.to(torch.get_default_dtype())


class _Kernels(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        formula: Formula,
        x: Tensor,
        table: Tensor | None,
        channel_dim: int,
        factor: Tensor | None,
    ) -> Tensor:
        ctx.call = formula, channel_dim
        ctx.save_for_backward(x, table, factor)
        out = _output(x)
        elementwise.forward(
            formula, _KERNEL_DTYPES[out.dtype], _laid_out(x, out, out), out, out.numel(),
            factor=None if factor is None else _laid_out(factor, out),
            **_channels(table, out, channel_dim),
        )  # fmt: skip
        return out if out.dtype is x.dtype else out.to(x.dtype)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        formula, channel_dim = ctx.call
        x, table, factor = ctx.saved_tensors
        differentiable = torch.is_grad_enabled() or not uses_kernels(upstream)
        backward = _stock_backward if differentiable else _kernel_backward
        for_x, for_table, for_factor = backward(formula, x, table, channel_dim, factor, upstream)
        return None, for_x, for_table, None, for_factor


def _kernel_backward(
    formula: Formula,
    x: Tensor,
    table: Tensor | None,
    channel_dim: int,
    factor: Tensor | None,
    upstream: Tensor,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    out = _output(x)
    for_factor = None if factor is None else _output(out)
    # The gradient of a sum is one number, expanded.
    uniform = upstream.dtype is out.dtype and not any(upstream.stride())
    sums = elementwise.backward(
        formula, _KERNEL_DTYPES[out.dtype], _laid_out(x, out, out),
        upstream if uniform else _laid_out(upstream, out), out, out.numel(), uniform=uniform,
        factor=None if factor is None else _laid_out(factor, out, for_factor),
        for_factor=for_factor, **_channels(table, out, channel_dim),
    )  # fmt: skip
    return out, None if sums is None else torch.from_numpy(sums), for_factor


def _stock_backward(
    formula: Formula,
    x: Tensor,
    table: Tensor | None,
    channel_dim: int,
    factor: Tensor | None,
    upstream: Tensor,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    if factor is None:
        return *derived.gradients(formula, x, table, channel_dim, upstream), None
    for_factor = upstream * derived.value(formula, x, table, channel_dim)
    return *derived.gradients(formula, x, table, channel_dim, upstream * factor), for_factor


def _output(x: Tensor) -> Tensor:
    """Dense memory in x's order, of a dtype that the kernels have."""
    return empty_like(x, x.dtype if x.dtype in _KERNEL_DTYPES else torch.float32)


def _laid_out(tensor: Tensor, model: Tensor, spare: Tensor | None = None) -> Tensor:
    """`tensor` with the dense `model`'s strides and dtype, copied to `spare` if it must be."""
    if tensor.dtype is model.dtype and tensor.stride() == model.stride():
        return tensor
    return (_output(model) if spare is None else spare).copy_(tensor)


def _channels(table: Tensor | None, dense: Tensor, channel_dim: int) -> dict[str, Any]:
    if table is None:
        return {}
    channels = table.shape[1]
    inner = dense.stride(channel_dim) if channels > 1 else None
    return {"parameters": table.contiguous(), "channels": channels, "inner": inner}
