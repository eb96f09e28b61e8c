"""Differentiation, by the rules in the operator table."""

from collections.abc import Sequence

from nonlin.formula.operators import OPERATORS
from nonlin.formula.rewriting import TIDY, instantiate
from nonlin.formula.tree import ONE, ZERO, Node, fold


def differentiate(root: Node, wrt: str = "x") -> Node:
    def derivative(node: Node, slopes: Sequence[Node]) -> Node:
        if all(slope is ZERO for slope in slopes):
            return ONE if node.name == wrt else ZERO
        rule, args = OPERATORS[node.op].derivative, node.args
        if node.op in ("max", "min") and slopes[0] is ZERO:
            args, slopes = args[::-1], slopes[::-1]  # their rules put dv outermost, where 0 is safe
        if isinstance(rule, str):
            return instantiate(rule, args, TIDY.build, slopes)
        return rule(args, slopes)

    return fold(root, derivative)
