"""A tree rewritten so that nothing on the way to its result overflows or underflows.

Each part is carried as mantissa·exp(scale), as in the log-sum-exp trick, and only the result is
multiplied out. The new tree has ordinary operators, so every target can compute it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from nonlin.formula.calculus import differentiate
from nonlin.formula.evaluation import evaluate
from nonlin.formula.grammar import filled, template
from nonlin.formula.operators import OPERATORS
from nonlin.formula.tree import (
    COMPARISONS,
    ONE,
    ZERO,
    Node,
    X,
    apply,
    fold,
    number,
    select,
    substitute,
)

_MODERATE = 1e4  # a factor up to this size can stay in a mantissa
_HIGHEST_POWER = 4  # of a mantissa; a higher one might overflow


class Scaled(NamedTuple):
    """The number mantissa·exp(scale)."""

    mantissa: Node
    scale: Node = ZERO

    @property
    def plain(self) -> Node:
        if self.scale is ZERO:
            return self.mantissa
        if self.mantissa is ONE:
            return apply("exp", self.scale)
        root = apply("exp", filled("0.5*s", s=_scale_beside(self, ZERO)))
        return filled("m*r*r", m=self.mantissa, r=root)


def widened(root: Node, *, is_derivative: bool = False) -> Node:
    """The same function, in which an exact zero also wins against an infinite factor.

    In a derivative 0/0 is 0 as well: the chain rule gives it where an inner function is flat.
    """
    return Widening(is_derivative).tree(root)


class Widening:
    """The arithmetic of `Scaled` numbers."""

    def __init__(self, is_derivative: bool = False) -> None:
        self._is_derivative = is_derivative

    def tree(self, root: Node) -> Node:
        def widen(node: Node, args: Sequence[Scaled]) -> Scaled:
            return self._apply(node.op, args) if node.varies and args else Scaled(node)

        return fold(root, widen).plain

    def _apply(self, op: str, args: Sequence[Scaled]) -> Scaled:
        first, last = args[0], args[-1]
        match op:
            case "exp":
                return Scaled(ONE, self._argument(first))
            case "neg" | "abs":
                return Scaled(apply(op, first.mantissa), first.scale)
            case "sign":
                return Scaled(apply(op, first.mantissa))
            case "mul" | "div":
                return self._product(op, first, last)
            case "pow":
                return self._power(first, self._argument(last))
            case "sqrt":
                return self._power(first, number(0.5))
        is_plain = all(arg.scale is ZERO for arg in args)
        if self._definition(op):
            result = self._by_definition(op, args)
            is_no_wider = is_plain and result.scale is ZERO and bool(OPERATORS[op].extended)
            return self._plainly(op, args) if is_no_wider else result
        if is_plain:
            return self._plainly(op, args)
        match op:
            case "add":
                return self._sum(first, last)
            case "sub":
                return self._sum(first, self._apply("neg", [last]))
            case "log":
                return Scaled(filled("log(m) + s", m=first.mantissa, s=first.scale))
            case "where":
                parts = zip(*map(self._moderated, args[1:]), strict=True)
                return Scaled(*(select(first.mantissa, *pair) for pair in parts))
            case _ if op in COMPARISONS:
                return Scaled(self._comparison(op, first, last))
        return self._near_zero(op, first, self._plainly(op, args))

    def _plainly(self, op: str, args: Sequence[Scaled]) -> Scaled:
        return Scaled(apply(op, *map(self._argument, args)))

    def _argument(self, value: Scaled) -> Node:
        """What a function that knows nothing of scales is given."""
        return value.plain

    def _definition(self, op: str) -> str:
        operator = OPERATORS[op]
        return operator.extended or (
            operator.definition if isinstance(operator.definition, str) else ""
        )

    def _by_definition(self, op: str, args: Sequence[Scaled]) -> Scaled:
        """In the definition, p is u as a plain number. What depends on p alone stays plain."""
        operator, plain = OPERATORS[op], {"p": self._argument(args[0])}
        symbols = dict(zip("uvw", args, strict=False))

        def widen(node: Node, parts: Sequence[Scaled | Node]) -> Scaled | Node:
            if node.name in symbols:
                return symbols[node.name]
            if all(isinstance(part, Node) for part in parts):
                return substitute(node, plain)
            return self._apply(node.op, [Scaled(p) if isinstance(p, Node) else p for p in parts])

        result = fold(template(self._definition(op)), widen)
        assert isinstance(result, Scaled)
        return self._near_zero(op, args[0], result) if operator.extended else result

    def _near_zero(self, op: str, u: Scaled, result: Scaled) -> Scaled:
        """A function through the origin is its tangent for a u that may have underflowed."""
        call = apply(op, X)
        if u.scale is ZERO or OPERATORS[op].arity != 1 or evaluate(call, {"x": 0.0}):
            return result
        if not (slope := evaluate(differentiate(call), {"x": 0.0})):
            return result
        tiny = Scaled(filled("abs(u) < 1e-18", u=u.plain))
        return self._apply("where", [tiny, self._product("mul", Scaled(number(slope)), u), result])

    def _moderated(self, value: Scaled) -> Scaled:
        """Move a plain number's size into its scale, if it is very large or very small."""
        if value.scale is not ZERO or not value.mantissa.varies:
            return value
        size = filled("floor(log(abs(m)))", m=value.mantissa)
        scale = filled(f"s if {math.log(_MODERATE)} < abs(s) < inf else 0", s=size)
        root = filled("exp(-0.5*s)", s=scale)
        return Scaled(filled("m*r*r", m=value.mantissa, r=root), scale)

    def _product(self, op: str, left: Scaled, right: Scaled) -> Scaled:
        if left.mantissa.varies or left.scale is not ZERO:
            right = self._moderated(right)
        if right.mantissa.varies or right.scale is not ZERO:
            left = self._moderated(left)
        if right.scale is ZERO or (right.scale is left.scale and op == "div"):
            scale = left.scale if right.scale is ZERO else ZERO
        else:
            added = right.scale if op == "mul" else apply("neg", right.scale)
            scale = added if left.scale is ZERO else apply("add", left.scale, added)
        return Scaled(self._mantissas(op, left.mantissa, right.mantissa), scale)

    def _mantissas(self, op: str, left: Node, right: Node) -> Node:
        if right is ONE or (left is ONE and op == "mul"):
            return left if right is ONE else right
        result = apply(op, left, right)
        if not (left.varies and right.varies) or (op == "div" and not self._is_derivative):
            return result
        return filled("0 if r != r and u == u and v == v else r", r=result, u=left, v=right)

    def _power(self, base: Scaled, exponent: Node) -> Scaled:
        mantissa, scale = self._moderated(base)
        if exponent.is_number and abs(exponent.value) <= _HIGHEST_POWER:
            raised = ONE if mantissa is ONE else apply("pow", mantissa, exponent)
            return Scaled(raised, ZERO if scale is ZERO else apply("mul", exponent, scale))
        size = filled("0 if m == 0 else v*(log(abs(m)) + s)", m=mantissa, s=scale, v=exponent)
        return Scaled(filled("sign(m)^v", m=mantissa, v=exponent), size)

    def _sum(self, left: Scaled, right: Scaled) -> Scaled:
        left, right = self._moderated(left), self._moderated(right)
        if left.scale is right.scale:
            return Scaled(apply("add", left.mantissa, right.mantissa), left.scale)
        s, t = _scale_beside(left, right.scale), _scale_beside(right, left.scale)
        first = apply("ge", s, t)
        ratio = apply("exp", select(first, self._gap(t, s), self._gap(s, t)))
        m, n = left.mantissa, right.mantissa
        total = select(first, _plus_product(m, n, ratio), _plus_product(n, m, ratio))
        return Scaled(total, select(first, s, t))

    def _gap(self, scale: Node, other: Node) -> Node:
        if other is ZERO or scale is ZERO:
            return scale if other is ZERO else apply("neg", other)
        return filled("0 if s == t and abs(s) == inf else s - t", s=scale, t=other)

    def _comparison(self, op: str, left: Scaled, right: Scaled) -> Node:
        if Scaled(ZERO) in (left, right):
            return apply(op, left.mantissa, right.mantissa)
        if left.plain.is_number or right.plain.is_number:
            return apply(op, left.plain, right.plain)
        return apply(op, self._apply("sub", [left, right]).mantissa, ZERO)


def _scale_beside(value: Scaled, other: Node) -> Node:
    """The value's scale, or `other` if the value is zero and its scale would swamp the other."""
    if value.mantissa.is_number and value.mantissa.value:
        return value.scale
    return filled("t if m == 0 and s > t + 30 else s", m=value.mantissa, s=value.scale, t=other)


def _plus_product(term: Node, factor: Node, ratio: Node) -> Node:
    return apply("add", term, ratio if factor is ONE else apply("mul", factor, ratio))
