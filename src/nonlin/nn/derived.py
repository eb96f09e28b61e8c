"""A formula in stock PyTorch operations, differentiated by its derived formulas.

Autograd through the operations themselves would save every intermediate tensor, lose digits in
the tails, and turn an overflow in an unused branch into NaN. This path serves every device and
every transform. `table` holds the learned values, [parameter, 1 or channel], and `dim` is the
dimension of x that has the channels.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from nonlin.formula import Formula
from nonlin.nn.kernel_gate import is_ordinary
from nonlin.nn.legacy_onnx import LegacySpellings
from nonlin.nn.torch_internals import outer_tangents_kept


def value(formula: Formula, x: Tensor, table: Tensor | None, dim: int) -> Tensor:
    """The formula at x, differentiable to any order."""
    if torch.compiler.is_exporting():
        return _Derived.forward(formula, x, table, dim)
    if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        with LegacySpellings() if torch.onnx.is_in_onnx_export() else nullcontext():
            return _Derived.forward(formula, x, table, dim)
    result: Tensor = _Derived.apply(formula, x, table, dim)  # type: ignore[no-untyped-call]
    return result


def gradients(
    formula: Formula, x: Tensor, table: Tensor | None, dim: int, upstream: Tensor
) -> tuple[Tensor, Tensor | None]:
    """The gradients for x and for the table."""
    upstream = upstream.to(working_dtype(x))
    slope, *partials = _partials(formula, x, table, dim)
    for_x = (upstream * slope).to(x.dtype)
    if table is None:
        return for_x, None
    shape = _row_shape(table, x, dim)
    rows = [(upstream * partial).sum_to_size(shape) for partial in partials]
    return for_x, torch.stack(rows).reshape(table.shape)


def redo(
    result: Tensor,
    is_needed: Tensor,
    slower: Callable[..., Tensor],
    *inputs: Tensor,
    is_rare: bool = False,
) -> Tensor:
    """Take the marked elements from a formula's slower function. Its source calls this."""
    x = inputs[0]
    if not is_ordinary() or type(x) is not Tensor or not _may_be_read(x):
        is_exported = torch.compiler.is_exporting() or torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
        if is_rare and is_exported:
            return result
        return torch.where(is_needed, slower(*inputs), result)
    if not is_needed.any():
        return result
    dtype = x.dtype if x.is_mps else torch.float64
    chosen = (one.expand_as(result)[is_needed].to(dtype) for one in inputs)
    return result.masked_scatter(is_needed, slower(*chosen).to(result.dtype))


def _may_be_read(x: Tensor) -> bool:
    return not (x.is_meta or (x.is_cuda and torch.cuda.is_current_stream_capturing()))


def working_dtype(x: Tensor) -> torch.dtype:
    """Half precision is computed in float32."""
    return torch.float64 if x.dtype is torch.float64 else torch.float32


def dtype_name(x: Tensor) -> str:
    return "float64" if x.dtype is torch.float64 else "float32"


def _row_shape(table: Tensor, x: Tensor, dim: int) -> tuple[int, ...]:
    channels = table.shape[1]
    return () if channels == 1 else (channels,) + (1,) * (x.ndim - 1 - dim % x.ndim)


def _rows(table: Tensor | None, x: Tensor, dim: int) -> tuple[Tensor, ...]:
    """The table's rows, shaped to line up with x's channels."""
    return () if table is None else table.reshape(-1, *_row_shape(table, x, dim)).unbind()


def _partials(formula: Formula, x: Tensor, table: Tensor | None, dim: int) -> Sequence[Tensor]:
    if torch.is_grad_enabled():
        return _differentiable_partials(formula, x, table, dim)
    x = x.to(working_dtype(x))
    compute = formula.functions("torch", dtype_name(x)).gradients
    partials: Sequence[Tensor] = compute(x, *_rows(table, x, dim))
    return partials


def _differentiable_partials(
    formula: Formula, x: Tensor, table: Tensor | None, dim: int
) -> Sequence[Tensor]:
    x, names = x.to(working_dtype(x)), ["x", *(parameter.name for parameter in formula.learned)]
    return [value(formula.derivative(name), x, table, dim) for name in names]


def _primal(tensor: Tensor) -> Tensor:
    """Without this pass's own tangent. Compiled code leaves the default level unset."""
    primal: Tensor = unpack_dual(tensor, level=0).primal  # type: ignore[no-untyped-call]
    return primal


class _Derived(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(formula: Formula, x: Tensor, table: Tensor | None, dim: int) -> Tensor:
        compute = formula.functions("torch", dtype_name(x)).value
        result: Tensor = compute(x.to(working_dtype(x)), *_rows(table, x, dim))
        # The caller may change the result in place.
        return result.clone() if result is x else result.to(x.dtype)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.formula, x, table, ctx.dim = inputs
        ctx.save_for_backward(x, table)
        ctx.save_for_forward(x, table)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        x, table = ctx.saved_tensors
        return None, *gradients(ctx.formula, x, table, ctx.dim, upstream), None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor:
        (x, table), (_, along_x, along_table, _) = ctx.saved_tensors, tangents
        with outer_tangents_kept():
            x, table = _primal(x), None if table is None else _primal(table)
            slope, *partials = _differentiable_partials(ctx.formula, x, table, ctx.dim)
            pairs = zip(_rows(along_table, x, ctx.dim), partials, strict=True)
            total: Tensor = sum((along * partial for along, partial in pairs), along_x * slope)
            return total.to(x.dtype)
