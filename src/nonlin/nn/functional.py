"""A formula applied to a tensor: in the CPU kernels where they may run, else in stock operations.

Learned values come as one table, [parameter, 1 or channel].
"""

from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor, fx

from nonlin.errors import NonlinError
from nonlin.formula import Formula, parse
from nonlin.nn import derived, plain
from nonlin.nn.elementwise import Elementwise
from nonlin.nn.kernel_gate import uses_kernels
from nonlin.nn.products import DTYPES
from nonlin.nn.special_tensors import dequantised_call, map_nested
from nonlin.nn.torch_internals import runs_while_compiling

_parsed = lru_cache(maxsize=256)(parse)


def evaluate(formula: Formula, x: Tensor, order: int = 0) -> Tensor:
    """The value (order 0) or a derivative, with learned parameters at their initial values."""
    if torch.compiler.is_dynamo_compiling():
        _write_text(formula)
        _keep_nodes_whole()
        return _evaluate_text(formula.text, x, order)
    return activate(formula.frozen(), x, order=order)


def activate(
    formula: Formula,
    x: Tensor,
    table: Tensor | None = None,
    channel_dim: int = 1,
    factor: Tensor | None = None,
    order: int = 0,
) -> Tensor:
    """Return f(x), or its derivative of this order, times any factor."""
    if isinstance(x, fx.Proxy):
        arguments = formula.text, x, table, channel_dim, factor, order
        return x.tracer.create_proxy("call_function", activate_text, arguments, {})
    if x.is_nested or x.is_quantized:
        on_ordinary = partial(activate, formula, table=table, channel_dim=channel_dim, order=order)
        result = (map_nested if x.is_nested else dequantised_call)(on_ordinary, x)
        return result if factor is None else result * factor
    x = _floating(x)
    if table is not None:
        _check_channels(table.shape[1], x, channel_dim)
        table = table.to(derived.working_dtype(x))
    if torch.compiler.is_dynamo_compiling():
        _write_text(formula)
        return activate_text(formula.text, x, table, channel_dim, factor, order)
    for _ in range(order):
        formula = formula.derivative()
    operation = Elementwise(formula, channel_dim)
    if not uses_kernels(x, table, factor):
        return operation.stock(x, table, factor)
    if table is None and factor is None and x.dtype in DTYPES:
        return plain.value(formula, x)
    if factor is None or (factor.shape == x.shape and factor.dtype is x.dtype):
        return operation(x, table, factor)
    return operation(x, table, None) * factor


def activate_text(text: str, *arguments: Any) -> Tensor:
    """`activate` as one node of a graph, which can hold text but not a formula."""
    if torch.compiler.is_dynamo_compiling():
        _keep_nodes_whole()
    return _activate_text(text, *arguments)


def _activate_text(text: str, *arguments: Any) -> Tensor:
    return activate(_parsed(text), *arguments)


def _evaluate_text(text: str, x: Tensor, order: int) -> Tensor:
    return evaluate(_parsed(text), x, order)


@runs_while_compiling
def _keep_nodes_whole() -> None:
    """Keep Dynamo, the first stage of `torch.compile`, from tracing into a formula.

    Under `torch.func` it would drop the derived slopes and differentiate the operations. The
    next stage runs each node as eager code does, and so keeps them.
    """
    torch.compiler.allow_in_graph([_activate_text, _evaluate_text])  # type: ignore[no-untyped-call]


@runs_while_compiling
def _write_text(formula: Formula) -> None:
    """The formula keeps its text once it is written. Dynamo could not trace the writing."""
    _parsed(formula.text)


def _check_channels(channels: int, x: Tensor, dim: int) -> None:
    if channels > 1 and not (-x.ndim <= dim < x.ndim and x.shape[dim] == channels):
        raise NonlinError(
            f"The activation expects {channels} channels in dimension {dim} (its channel_dim), "
            f"but the input has shape {tuple(x.shape)}."
        )


def _floating(x: Tensor) -> Tensor:
    if x.layout is not torch.strided:
        raise NonlinError(f"An activation takes a dense tensor, not {x.layout}: use x.to_dense().")
    if x.is_floating_point():
        return x
    if x.is_complex():
        raise NonlinError(f"An activation takes real numbers, not {x.dtype}.")
    return x.to(torch.get_default_dtype())
