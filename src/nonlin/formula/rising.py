"""A proof, from its structure, that a formula is defined everywhere and never falls."""

from nonlin.formula.evaluation import evaluate
from nonlin.formula.operators import OPERATORS
from nonlin.formula.tree import Node, X


def never_falls(node: Node) -> bool:
    """False means only that no proof was found. Learned parameters defeat it."""
    if node is X or node.is_number:
        return True
    if node.args and OPERATORS[node.op].rising:
        return all(map(never_falls, node.args))
    if node.op == "mul":
        factor, other = sorted(node.args, key=lambda arg: not arg.is_number)
        return factor.is_number and factor.value > 0 and never_falls(other)
    return node.op == "where" and _pieces_never_fall(*node.args)


def _pieces_never_fall(condition: Node, yes: Node, no: Node) -> bool:
    if condition.op not in ("lt", "le", "gt", "ge"):
        return False
    variable, join = condition.args
    left, right = (yes, no) if condition.op in ("lt", "le") else (no, yes)
    return (
        variable is X
        and join.is_number
        and never_falls(left)
        and never_falls(right)
        and evaluate(left, {"x": join.value}) <= evaluate(right, {"x": join.value})
    )
