"""A tree's value at one point, in double precision, without generating any code."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from nonlin.formula.grammar import template
from nonlin.formula.operators import OPERATORS
from nonlin.formula.scalars import PRIMITIVES
from nonlin.formula.tree import Node, apply, fold, substitute, symbol


def evaluate(root: Node, symbols: Mapping[str, float]) -> float:
    return fold(root, lambda node, args: evaluate_node(node, args, symbols))


def evaluate_node(node: Node, args: Sequence[float], symbols: Mapping[str, float]) -> float:
    """One node's value, given those of its arguments."""
    if node.is_number:
        return node.value
    return symbols[node.name] if node.op == "symbol" else compute(node.op, args)


def compute(op: str, args: Sequence[float]) -> float:
    if not OPERATORS[op].definition:
        return float(PRIMITIVES[op](*args))
    names, body = _defined(op, len(args))
    return evaluate(body, dict(zip(names, args, strict=True)))


def expand(op: str, args: Sequence[Node], build: Callable[..., Node] = apply) -> Node:
    """An operator's definition in terms of others."""
    names, body = _defined(op, len(args))
    return substitute(body, dict(zip(names, args, strict=True)), build)


@cache
def _defined(op: str, count: int) -> tuple[Sequence[str], Node]:
    definition = OPERATORS[op].definition
    if isinstance(definition, str):
        return "uvw"[:count], template(definition)
    names = [f"u{i}" for i in range(count)]
    return names, definition(*map(symbol, names))
