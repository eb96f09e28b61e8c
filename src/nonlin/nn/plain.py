"""f(x) with nothing learned, in float32 or float64: the commonest call, by the shortest way.

Below a million elements, an `Operation`'s Python would take as long as its kernels.
"""

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from nonlin.formula import Formula
from nonlin.kernels.activation import elementwise
from nonlin.nn import derived
from nonlin.nn.allocation import empty_like, laid_out, laid_out_gradient
from nonlin.nn.products import DTYPES, pair_suits_kernels, record_products, slope_in_this_pass
from nonlin.nn.torch_internals import quick_apply

_MOST_NODES = 8


def value(formula: Formula, x: Tensor) -> Tensor:
    """For a tensor that has passed `uses_kernels`, in one of the `DTYPES`."""
    if x.requires_grad and torch.is_grad_enabled():
        return _record_value(formula, x)
    return _computed(formula, x)


def _computed(formula: Formula, x: Tensor) -> Tensor:
    out = empty_like(x)
    dense = x if x.is_contiguous() else laid_out(x, out, out)
    elementwise.forward(formula, DTYPES[x.dtype], dense, out, x.numel())
    return out


def _gradient(formula: Formula, x: Tensor, upstream: Tensor) -> Tensor:
    if not pair_suits_kernels(x, upstream):
        return derived.gradients(formula, x.to(upstream), None, 0, upstream)[0]
    out, uniform = empty_like(x), False
    if not (x.is_contiguous() and upstream.is_contiguous()):
        x, upstream = laid_out(x, out, out), laid_out_gradient(upstream, out)
        uniform = not upstream.ndim
    elementwise.backward(formula, DTYPES[x.dtype], x, upstream, out, x.numel(), uniform)
    return out


class _Value(torch.autograd.Function):
    """A backward pass that builds a graph leaves f′ for later passes to reuse.

    `ctx.slope` has its values, and `ctx.nodes` the latest nodes that can differentiate it.
    """

    @staticmethod
    def forward(ctx: Any, formula: Formula, x: Tensor) -> Tensor:
        ctx.formula, ctx.slope, ctx.nodes = formula, None, ()
        ctx.save_for_backward(x)
        return _computed(formula, x)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[None, Tensor]:
        if torch.compiler.is_dynamo_compiling():  # compiled autograd, after an eager forward pass
            return torch.compiler.disable(_Value.backward)(ctx, upstream)  # type: ignore[no-untyped-call, no-any-return]
        if not torch.is_grad_enabled():
            if (slope := ctx.slope) is None:
                return None, _gradient(ctx.formula, ctx.saved_tensors[0], upstream)
            ctx.slope = None  # as a rule this is the last pass, so let the memory go
            return None, slope * upstream
        for node in ctx.nodes:
            if (slope := slope_in_this_pass(node())) is not None:
                return None, slope * upstream
        (x,) = ctx.saved_tensors
        if not pair_suits_kernels(x, upstream):
            return None, _gradient(ctx.formula, x, upstream)
        gradient, slope, _ = record_products(ctx.formula, x, upstream)
        ctx.slope = slope.detach()
        if slope.grad_fn is not None:  # It has none if x was frozen after the forward pass.
            # Weakly, since that node leads back to this one through the later layers.
            ctx.nodes = weakref.ref(slope.grad_fn), *ctx.nodes[: _MOST_NODES - 1]
        return None, gradient


_record_value: Callable[[Formula, Tensor], Tensor] = quick_apply(_Value)
