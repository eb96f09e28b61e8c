"""The gradient g·f′(x) of a formula that learns nothing, made to be differentiated again.

One kernel writes it with its own derivatives, f′ for g and g·f″ for x. Each later pass then needs
one stock product for each. The derivatives of those two are the same three products for f′.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from nonlin.formula import Formula
from nonlin.kernels.activation import elementwise
from nonlin.nn import derived
from nonlin.nn.allocation import empty_like, laid_out
from nonlin.nn.kernel_gate import uses_kernels
from nonlin.nn.torch_internals import backward_reaches, quick_apply

DTYPES = {torch.float32: "float32", torch.float64: "float64"}

Products: TypeAlias = tuple[Tensor, Tensor, Tensor]
"""g·f′, f′ and g·f″."""

# Within both limits, f″ and g·f‴ are computed before they are asked for, which saves a call.
_SMALL_TENSOR = 1 << 17  # elements
_SHORT_SLOPE = 300  # operations and operands in f′


def pair_suits_kernels(x: Tensor, g: Tensor) -> bool:
    """Whether one kernel can take both. A hook may have changed a saved tensor's dtype or shape."""
    return uses_kernels(x, g) and x.dtype is g.dtype and x.dtype in DTYPES and x.shape == g.shape


def slope_in_this_pass(node: Any) -> Tensor | None:
    """The f′ of an earlier call's node, if the running backward pass goes through it anyway."""
    return _slope_of(node) if node is not None and backward_reaches(node) else None


def _slope_of(node: Any) -> Tensor | None:
    """The f′ that a node of `_Products` saved. None if there is no node, or it was freed."""
    try:
        slope: Tensor | None = node and node.saved_tensors[0]
    except RuntimeError:
        return None
    return slope


class _Products(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, formula: Formula, x: Tensor, g: Tensor) -> Products:
        ctx.derivative, ctx.next_two = formula.derivative(), None
        looks_ahead = x.numel() <= _SMALL_TENSOR and ctx.derivative.stable.size <= _SHORT_SLOPE
        outs = [empty_like(x) for _ in range(5 if looks_ahead else 3)]
        dense = laid_out(x, outs[0], outs[0]), laid_out(g, outs[1], outs[1])
        elementwise.products(formula, DTYPES[x.dtype], *dense, outs, x.numel())
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*outs[1:3], x, g, *outs[3:])
        return outs[0], outs[1], outs[2]

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        if torch.compiler.is_dynamo_compiling():  # compiled autograd, after an eager forward pass
            return torch.compiler.disable(_Products.backward)(ctx, *upstream)  # type: ignore[no-untyped-call, no-any-return]
        first, times_second, x, g, *ahead = ctx.saved_tensors
        for_times_first, for_first, for_times_second = upstream
        for_x = _plus_product(None, times_second, for_times_first)
        for_g = _plus_product(None, first, for_times_first) if ctx.needs_input_grad[2] else None
        if for_first is None and for_times_second is None:
            return None, for_x, for_g
        if torch.is_grad_enabled() or not ahead:
            ahead = _next_two(ctx, x, g)
        if not torch.is_grad_enabled():  # as a rule the last pass, so let the memory go
            ctx.next_two = None
        second, times_third = ahead
        for_x = _plus_product(
            _plus_product(for_x, second, for_first), times_third, for_times_second
        )
        if ctx.needs_input_grad[2]:
            for_g = _plus_product(for_g, second, for_times_second)
        return None, for_x, for_g


record_products: Callable[[Formula, Tensor, Tensor], Products] = quick_apply(_Products)
"""For tensors that have passed `pair_suits_kernels`."""


def _next_two(ctx: Any, x: Tensor, g: Tensor) -> Sequence[Tensor]:
    """f″ and g·f‴, which are kept for the passes that follow."""
    kept: Sequence[Tensor] | None = ctx.next_two
    if kept and (not torch.is_grad_enabled() or _slope_of(kept[0].grad_fn) is not None):
        return kept
    if pair_suits_kernels(x, g):
        ctx.next_two = kept = record_products(ctx.derivative, x, g)[1:]
        return kept
    second = ctx.derivative.derivative()
    return [derived.value(second, x, None, 0), g * derived.value(second.derivative(), x, None, 0)]


def _plus_product(total: Tensor | None, factor: Tensor, gradient: Tensor | None) -> Tensor | None:
    """total + factor·gradient, where None is zero. `total` is not used again."""
    if gradient is None:
        return total
    if total is None:
        return factor * gradient
    if torch.is_grad_enabled():  # addcmul's own backward pass has a product more for each factor
        return total + factor * gradient
    return total.addcmul_(factor, gradient)
