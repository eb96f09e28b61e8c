"""Differentiation, by the rules in the operator table."""

from collections.abc import Sequence

from nonlin.formula.operators import OPERATORS
from nonlin.formula.rewriting import TIDY, instantiate
from nonlin.formula.tree import ONE, ZERO, Node, fold


def differentiate(root: Node, wrt: str = "x") -> Node:
    def derivative(node: Node, slopes: Sequence[Node]) -> Node:
        if all(slope is ZERO for slope in slopes):
            return ONE if node.name == wrt else ZERO
        rule = OPERATORS[node.op].derivative
        if isinstance(rule, str):
            return instantiate(rule, node.args, TIDY.build, slopes)
        return rule(node.args, slopes)

    return fold(root, derivative)
