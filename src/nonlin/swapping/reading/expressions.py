"""Recognise an activation that is written out in arithmetic, such as `x * torch.sigmoid(x)`."""

import ast
import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from nonlin.swapping.behaviour import observe_function
from nonlin.swapping.kinds import kind_of_class, torch_name
from nonlin.swapping.names import ACTIVATIONS, ARITHMETIC, BENDS, Kind, standard_name
from nonlin.swapping.reading.methods import UNKNOWN, Method
from nonlin.swapping.rewriting import edited

_UNFAMILIAR = "written out"
_TELLING = ACTIVATIONS | {"erf", "erfc", "ndtr"}
_MAKE_CONSTANTS = (torch.tensor, torch.zeros, torch.zeros_like, torch.ones_like, torch.full_like)


class WrittenOut(NamedTuple):
    operand: ast.expr
    kind: Kind
    certain: bool


def written_out(method: Method, node: ast.expr) -> WrittenOut | None:
    """Describe an expression if it bends one operand, element by element."""
    operands, functions = _take_apart(method, node)
    curves = [name for name in functions if name not in ARITHMETIC]
    if not curves or len({ast.dump(operand) for operand in operands}) != 1:
        return None
    certain = bool(_TELLING.intersection(curves))
    is_compound = len(operands) > 1 or len(curves) > 1
    if certain and not is_compound:  # An ordinary call, with a scale or a shift at most.
        return None
    # Only constants and element-wise functions remain once the operand is taken out.
    code = f"lambda _x: {with_operand(node, operands[0], '_x')}"
    kind = observe_function(eval(code, dict(method.scope)), _UNFAMILIAR)
    is_unfamiliar = kind is None or kind.name == _UNFAMILIAR
    if certain and is_unfamiliar and len(curves) == 1 and _is_sum_or_multiple(method, node):
        return None  # The shortcut of `x + relu(x)` belongs to the model.
    is_sine_layer = curves == ["sin"] and isinstance(operands[0], ast.Call)
    if certain or (kind and (not is_unfamiliar or len(operands) > 1 or is_sine_layer)):
        return WrittenOut(operands[0], kind or Kind(_UNFAMILIAR, squashes=True), certain)
    return None


def with_operand(node: ast.expr, operand: ast.expr, variable: str) -> str:
    """The source of an expression with a variable in place of each copy of the operand."""
    pattern = ast.dump(operand)
    copies = [part for part in ast.walk(node) if ast.dump(part) == pattern]
    return edited(node, dict.fromkeys(copies, lambda _: variable))


def receiver(method: Method, call: ast.Call) -> ast.expr | None:
    """The `x` of `x.relu()`, if the call may be one of a tensor's methods."""
    if isinstance(call.func, ast.Attribute) and hasattr(Tensor, call.func.attr):
        value = method.resolve(call.func.value)
        if value is UNKNOWN or isinstance(value, Tensor):
            return call.func.value
    return None


def function_name(method: Method, call: ast.Call) -> str | None:
    """The name of the tensor method or element-wise PyTorch function that is called."""
    if isinstance(call.func, ast.Attribute) and receiver(method, call):
        return call.func.attr
    callee = method.resolve(call.func)
    kind = kind_of_class(type(callee))
    return kind.name if kind else torch_name(callee)


def is_constant(method: Method, node: ast.expr) -> bool:
    """Whether an expression is made of numbers and weights alone, with no data."""
    return not _take_apart(method, node)[0]


def _take_apart(method: Method, node: ast.expr) -> tuple[list[ast.expr], list[str]]:
    """The operands that an expression combines element by element, and the functions it uses."""
    functions: list[str] = []
    match node:
        case ast.BinOp(left, operator, right) if not isinstance(operator, ast.MatMult):
            parts, functions = [left, right], ["pow"] * isinstance(operator, ast.Pow)
        case ast.UnaryOp(_, operand):
            parts = [operand]
        case ast.Compare(left, [ast.Gt() | ast.GtE() | ast.Lt() | ast.LtE()], [right]):
            parts, functions = [left, right], ["gt"]
        case ast.Call(callee, arguments, keywords):
            parts = [*arguments, *(keyword.value for keyword in keywords)]
            function = method.resolve(callee)
            if any(function is maker for maker in _MAKE_CONSTANTS):
                return [], []
            name = (function_name(method, node) or "").rstrip("_")
            if tensor := receiver(method, node):
                parts.insert(0, tensor)
            if _is_elementwise(name, parts):
                functions = [standard_name(name) or name]
            elif getattr(function, "__module__", None) != math.__name__:
                return [node], []
        case _:
            return [] if _is_fixed(method, node) else [node], []
    found = [_take_apart(method, part) for part in parts]
    operands = [operand for part_operands, _ in found for operand in part_operands]
    functions += [function for _, part_functions in found for function in part_functions]
    return operands, functions if operands else []


def _is_sum_or_multiple(method: Method, node: ast.expr) -> bool:
    match node:
        case ast.BinOp(left, ast.Mult() | ast.Div(), right):
            return is_constant(method, left) or is_constant(method, right)
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)


def _is_fixed(method: Method, node: ast.expr) -> bool:
    value = method.resolve(node)
    return (
        isinstance(node, ast.Constant)
        or isinstance(value, int | float | str | nn.Parameter)
        or any(value is buffer for buffer in method.owner.buffers(recurse=False))
    )


def _is_elementwise(name: str, arguments: list[ast.expr]) -> bool:
    if name in ("max", "min"):  # With one tensor, these reduce it.
        return len(arguments) == 2 and not isinstance(arguments[1], ast.Constant | ast.UnaryOp)
    return name in BENDS | ARITHMETIC or standard_name(name) not in (None, "glu")
