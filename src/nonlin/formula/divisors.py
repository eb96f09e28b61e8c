"""Bounds that keep training from taking a learned divisor to zero."""

import math
from collections.abc import Iterator

from nonlin.errors import NonlinError
from nonlin.formula.calculus import differentiate
from nonlin.formula.formula import Formula
from nonlin.formula.parameters import Parameter
from nonlin.formula.printing import number_text
from nonlin.formula.rewriting import FOLD
from nonlin.formula.tree import ZERO, Node, symbols_in, walk

_NEED_A_POSITIVE = ("log", "log2", "log10", "sqrt", "rsqrt")
# Each is zero where its first argument is.
_ZERO_WITH = ("neg", "abs", "div", "square", "sqrt", "cbrt", "expm1", "log1p", "tanh", "sinh")


def with_safe_divisors(formula: Formula) -> Formula:
    """Keep the sign of each learned factor of a divisor, or of what a logarithm or root is given.

    A parameter that a condition tests is left free: the formula deals with its sign by itself.
    """
    if not formula.learned:
        return formula
    tree, parameters = formula.written_out.tree, dict(formula.parameters)
    tested = [node for node in walk(tree) if node.is_condition and not node.varies]
    free = {name for condition in tested for name in symbols_in(condition)}
    for node in walk(tree):
        divides = node.op == "div" or (node.op == "pow" and FOLD(node.args[1]).value < 0)
        if not (divides or (node.op in _NEED_A_POSITIVE and not node.varies)):
            continue
        for name, zero in _zeros(node.args[node.op == "div"]):
            parameter = parameters[name]
            if name in free or not isinstance(parameter, Parameter):
                continue
            if parameter.initial != zero:
                parameters[name] = parameter.away_from(zero)
            elif divides:
                raise NonlinError(
                    f"The formula divides by zero at {name} = {number_text(zero)}, where {name} "
                    "starts. Start it at another value."
                )
    return Formula(formula.tree, parameters)


def _zeros(node: Node) -> Iterator[tuple[str, float]]:
    """The value of one parameter that makes a factor zero, for each factor that is linear in it."""
    if node.op == "mul":
        for factor in node.args:
            yield from _zeros(factor)
    elif node.op in _ZERO_WITH or (node.op == "pow" and node.args[1].value > 0):
        yield from _zeros(node.args[0])
    elif not node.varies and len(names := symbols_in(node)) == 1:
        (name,) = names
        slope, at_zero = FOLD(differentiate(node, name)), FOLD(node, {name: ZERO})
        if slope.value and math.isfinite(at_zero.value):
            yield name, 0.0 - at_zero.value / slope.value
