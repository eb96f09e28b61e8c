"""A tree's limit at a point in terms of its parameters, from its power series there."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple

from nonlin.formula.calculus import differentiate
from nonlin.formula.operators import OPERATORS
from nonlin.formula.rewriting import FOLD, instantiate
from nonlin.formula.tree import ONE, ZERO, Node, X, apply, fold, number, substitute

_add, _sub, _mul, _div = (partial(FOLD.build, op) for op in ("add", "sub", "mul", "div"))


class Series(NamedTuple):
    """The known terms, in rising powers of x − point. The first has the power `lowest`."""

    lowest: int
    terms: Sequence[Node]

    @property
    def end(self) -> int:
        return self.lowest + len(self.terms)

    def term(self, power: int) -> Node:
        return self.terms[power - self.lowest] if power >= self.lowest else ZERO


def constant_term(root: Node, point: Node, length: int, is_zero: Callable[[Node], bool]) -> Node:
    """Work with `length` terms. Every operator is taken to be smooth, so check the result."""

    def expand(node: Node, args: Sequence[Series]) -> Series:
        if node.op == "where":
            return args[2 if is_zero(FOLD(node.args[0], {"x": point})) else 1]
        if node.is_condition:
            return Series(0, [])
        if node.varies and args:
            lowest, terms = _operate(node, args)
        else:
            lowest, terms = 0, [point, ONE] if node is X else [FOLD(node), ZERO]
            terms += [ZERO] * (length - 2)
        while terms and is_zero(terms[0]):
            lowest, terms = lowest + 1, terms[1:]
        return Series(lowest, terms)

    series = fold(substitute(root, {}, _in_binary_arithmetic), expand)
    return series.term(0) if series.end > 0 else number(math.nan)


def _in_binary_arithmetic(op: str, *args: Node) -> Node:
    shown = OPERATORS[op].shown
    return instantiate(shown, args, apply) if shown and len(args) > 1 else apply(op, *args)


def _operate(node: Node, args: Sequence[Series]) -> Series:
    first, last = args[0], args[-1]
    match node.op:
        case "add" | "sub":
            return _sum(node.op, first, last)
        case "mul":
            return _product(first, last)
        case "div":
            return _product(first, _reciprocal(last))
        case "pow" if node.args[1].value in (*range(-8, 0), *range(1, 9)):
            power = reduce(_product, [first] * int(abs(node.args[1].value)))
            return power if node.args[1].value > 0 else _reciprocal(power)
    varying = [series for arg, series in zip(node.args, args, strict=True) if arg.varies]
    if node.op == "neg":
        return Series(first.lowest, [FOLD.build("neg", term) for term in first.terms])
    if len(varying) > 1 or varying[0].lowest < 0:
        return Series(0, [])
    return _composed(apply(node.op, *(X if arg.varies else arg for arg in node.args)), varying[0])


def _sum(op: str, left: Series, right: Series) -> Series:
    powers = range(min(left.lowest, right.lowest), min(left.end, right.end))
    return Series(powers.start, [FOLD.build(op, left.term(k), right.term(k)) for k in powers])


def _product(left: Series, right: Series) -> Series:
    count = min(len(left.terms), len(right.terms))
    terms = [_convolved(left.terms[: k + 1], right.terms[: k + 1]) for k in range(count)]
    return Series(left.lowest + right.lowest, terms)


def _reciprocal(series: Series) -> Series:
    terms: list[Node] = []
    for k in range(len(series.terms)):
        rest = _convolved(series.terms[1 : k + 1], terms)
        terms.append(_div(_sub(ZERO if k else ONE, rest), series.terms[0]))
    return Series(-series.lowest, terms)


def _convolved(left: Sequence[Node], right: Sequence[Node]) -> Node:
    return reduce(_add, map(_mul, left, reversed(right)), ZERO)


def _composed(function: Node, inner: Series) -> Series:
    """Taylor's formula for a function of x, with the inner series in place of x."""
    step = Series(0, [inner.term(k) if k else ZERO for k in range(inner.end)])
    power = Series(0, [ZERO if k else ONE for k in range(inner.end)])
    total = Series(0, [ZERO] * inner.end)
    for k in range(inner.end):
        factor = _div(FOLD(function, {"x": inner.term(0)}), number(math.factorial(k)))
        total = _sum("add", total, Series(0, [_mul(factor, term) for term in power.terms]))
        function, power = differentiate(function), _product(power, step)
    return total
