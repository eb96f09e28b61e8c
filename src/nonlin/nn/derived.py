"""A formula in stock PyTorch operations, differentiated by its derived formulas.

Autograd through the operations themselves would save every intermediate tensor, lose digits in
the tails, and turn an overflow in an unused branch into NaN. This path serves every device and
every transform. Learned values are separate tensors that broadcast against x.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from nonlin.formula import Formula


def value(formula: Formula, x: Tensor, learned: Sequence[Tensor]) -> Tensor:
    """The formula at x, differentiable to any order."""
    if torch.compiler.is_exporting() or torch._C._get_tracing_state():
        return _Derived.forward(formula, x, *learned)
    function = _Derived if torch.compiler.is_compiling() else _DerivedBothWays
    result: Tensor = function.apply(formula, x, *learned)  # type: ignore[no-untyped-call]
    return result


def gradients(
    formula: Formula, x: Tensor, learned: Sequence[Tensor], upstream: Tensor
) -> list[Tensor]:
    """The gradients for x and for each learned value."""
    upstream = upstream.to(working_dtype(x))
    return [
        (upstream * partial).sum_to_size(argument.shape).to(argument.dtype)
        for argument, partial in zip((x, *learned), _partials(formula, x, learned), strict=True)
    ]


def working_dtype(x: Tensor) -> torch.dtype:
    """Half precision is computed in float32."""
    return torch.float64 if x.dtype is torch.float64 else torch.float32


def dtype_name(x: Tensor) -> str:
    return "float64" if x.dtype is torch.float64 else "float32"


def _partials(formula: Formula, x: Tensor, learned: Sequence[Tensor]) -> Sequence[Tensor]:
    x = x.to(working_dtype(x))
    if torch.is_grad_enabled() and not torch.compiler.is_compiling():
        names = ["x", *(parameter.name for parameter in formula.learned)]
        return [value(formula.derivative(name), x, learned) for name in names]
    partials: Sequence[Tensor] = formula.functions("torch", dtype_name(x)).gradients(x, *learned)
    return partials


class _Derived(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(formula: Formula, x: Tensor, *learned: Tensor) -> Tensor:
        compute = formula.functions("torch", dtype_name(x)).value
        result = compute(x.to(working_dtype(x)), *learned)
        if not isinstance(result, Tensor):
            return torch.full_like(x, result)
        # A new tensor of x's shape, whatever the formula: the caller may change it in place.
        if result is x or result.shape != x.shape or any(result is one for one in learned):
            result = result * torch.ones_like(x)
        return result.to(x.dtype)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.formula = inputs[0]
        ctx.save_for_backward(*inputs[1:])

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        x, *learned = ctx.saved_tensors
        return None, *gradients(ctx.formula, x, learned, upstream)


class _DerivedBothWays(_Derived):
    """Adds forward-mode differentiation, which `torch.compile` refuses to trace."""

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        _Derived.setup_context(ctx, inputs, output)
        ctx.save_for_forward(*inputs[1:])

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor) -> Tensor:
        x, *learned = ctx.saved_tensors
        partials = _partials(ctx.formula, x, learned)
        terms = [tangent * partial for tangent, partial in zip(tangents, partials, strict=True)]
        return sum(terms[1:], terms[0]).to(x.dtype)
